// Why a value is doubted: in a few words for a tile, and in sentences with what to do for the model's page.
import { queryText } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { sentence } from "../../lib/format.js";
import { ago } from "../../lib/live.js";
import { link } from "../../lib/parts.js";
import { can } from "../../lib/session.js";
import { plain } from "../../lib/wording/plain.js";

const MOST_NAMED = 4;
const INSTRUMENT = "Check the instrument.";

// Each is the scope that it takes to act there, and the address for a dataset and a target.
const LAB = ["write", (dataset, column) => `/datasets/${dataset}/lab${queryText({ column })}`];
const FEED = ["admin", (dataset) => `/connectors${queryText({ dataset })}`];
const ZONE = ["admin", (dataset) => `/datasets/${dataset}/settings`];

// Each has its few words, what to do about it, and where that is done.
const DOUBTS = {
  missing: ["No value", "Check the instrument and its feed."],
  not_a_number: ["Not a number", "Check what its feed sends."],
  out_of_range: ["Far outside the training range", INSTRUMENT],
  frozen: ["Frozen", INSTRUMENT],
  novel: ["Unlike anything in training", "A new measurement would show whether the value holds."],
  stale: ["No recent data", "Check the feed.", FEED],
  lab_overdue: ["A lab result is overdue", "Enter the newest result.", LAB],
  lab_disagrees: ["A lab result disagrees", "Correct that result, or confirm it below.", LAB],
  below_baseline: ["No better than a simple baseline", "Tune a new version with more history or other inputs."],
  inconsistent: ["Disagrees with the other inputs or the lab", INSTRUMENT],
  bad_quality: ["Marked as not good by its source", INSTRUMENT],
  relearning: ["Changed recently, and still being learned", "This ends by itself as measurements come in."],
  unreliable: ["Recent results were missed by too much", "If it goes on, tune a new version."],
  unsampled: ["Never measured at such a time", "A few measurements at such times would settle it."],
  clock: ["Times lie ahead of the clock", "Check the time zone in the dataset's settings.", ZONE],
  plant_off: ["The plant is not running"],
};

/** A line for each kind of doubt. */
export function inFewWords(reasons) {
  return [...Map.groupBy(reasons, ({ code }) => code)].map(([code, like]) => {
    const names = [...new Set(like.map(({ column }) => column).filter(Boolean))];
    const rest = names.length > MOST_NAMED ? ` and ${names.length - MOST_NAMED} more` : "";
    const words = DOUBTS[code]?.[0] ?? sentence(code);
    return names.length ? `${words}: ${names.slice(0, MOST_NAMED).join(", ")}${rest}` : words;
  });
}

function inSentences({ code, column, time, detail }, { model, version, clock }, withAdvice, own) {
  const [, advice, [scope, pathOf] = []] = DOUBTS[code] ?? [];
  // A result of the lab is no instrument.
  const isFitting = withAdvice && !(advice === INSTRUMENT && column === model.target);
  const step = isFitting && (scope && can(scope) ? link(pathOf(version.dataset, model.target), advice) : advice);
  return h(
    "li",
    plain(detail),
    " ",
    step,
    time && time !== own && h("small.block", `${clock.show(time)}, `, ago(time)),
  );
}

/** The reasons of a prediction, and then the faults that do not touch it. A what-if gets no advice. */
export function doubtList({ reasons, remarks, time }, subject, withAdvice = true) {
  const list = (some) => h("ul.doubts", ...some.map((doubt) => inSentences(doubt, subject, withAdvice, time)));
  const aside = remarks.filter(({ code }) => code !== "association");
  return [
    reasons.length > 0 && h("", h("h3", "Why this value is in doubt"), list(reasons)),
    aside.length > 0 && h("", h("h3.muted", "Noticed, with no effect on this value"), list(aside)),
  ];
}
