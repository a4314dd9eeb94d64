// A prediction, and a model's health, in words.
import { get } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { count, fixed, number, percent, sentence, toScale, withUnit } from "../../lib/format.js";
import { live } from "../../lib/live.js";
import { badge, notes } from "../../lib/parts.js";

const REASONS = {
  missing: "No value",
  not_a_number: "Not a number",
  out_of_range: "Far outside the training range",
  frozen: "Frozen, so check the instrument",
  novel: "Unlike anything in training",
  stale: "No recent data, so check the feed",
  lab_overdue: "A lab result is overdue",
  lab_disagrees: "A lab result disagrees: correct or confirm it",
  below_baseline: "This version does no better than a simple baseline",
  inconsistent: "Disagrees with the other inputs or the lab, so check the instrument",
  bad_quality: "Marked as not good by its source",
  relearning: "Changed recently, and still being learned",
  unreliable: "Recent results were missed by too much",
  unsampled: "Never measured at such a time",
  clock: "The newest times lie ahead of the clock, so check the time zone",
  plant_off: "The plant is not running",
};
const MOST_NAMED = 4;

function inWords(reasons) {
  return [...Map.groupBy(reasons, ({ code }) => code)].map(([code, same]) => {
    const names = same.map(({ column }) => column).filter(Boolean);
    const rest = names.length > MOST_NAMED ? ` and ${names.length - MOST_NAMED} more` : "";
    return (
      (REASONS[code] ?? sentence(code)) + (names.length ? `: ${names.slice(0, MOST_NAMED).join(", ")}${rest}` : "")
    );
  });
}

const value = (text, unit) => h("p.value", text, unit && h("small", unit));

export const qualityBadge = ({ quality }) => badge(quality, sentence(quality));

export function reading(prediction, { model, unit }, when) {
  const { lower, upper, exceedance, reasons, remarks } = prediction;
  const aside = remarks.filter(({ code }) => code !== "association");
  const write = toScale(upper - lower);
  const chance = exceedance != null && `${percent(exceedance)} chance above ${withUnit(number(model.limit), unit)}`;
  return h(
    ".reading",
    h(".row", value(write(prediction.value), unit), qualityBadge(prediction)),
    lower != null && h("p", `90% interval ${write(lower)} to ${write(upper)}`),
    chance && h("p", chance),
    when && h("small", when),
    notes(inWords(reasons)),
    aside.length > 0 && h("small", `Without effect on this value: ${inWords(aside).join("; ")}`),
  );
}

export function presentReading(subject) {
  const { model, path, which, clock } = subject;
  const [route, query, word] = model.task === "forecast" ? ["forecast", { steps: 1 }, "For"] : ["current", {}, "At"];
  return live(2, async () => {
    const [prediction] = (await get(`${path}/${route}`, { ...which, ...query })).predictions;
    return reading(prediction, subject, `${word} ${clock.show(prediction.time)} (${clock.zone})`);
  });
}

/** A table model has no present value, so its tile shows how close it comes. */
export function typicalError({ version: { scores }, unit }) {
  return h(
    ".reading",
    value(`±${toScale(scores.rmse)(scores.rmse)}`, unit),
    h("p", `Typical error (RMSE) · R² ${fixed(scores.r2, 2)}`),
    h("small", `On ${count(scores.rows, "test row")}`),
  );
}

export function healthBadge({ version, unit }, { drifted, running, input_drift: drift }) {
  const write = toScale(version.scores.rmse);
  const error = running && `Error lately ${withUnit(write(running.rmse), unit)}, in test ${write(version.scores.rmse)}`;
  let state = running ? badge("good", "Healthy") : badge("idle", "Nothing measured since tuning");
  if (version.verdict === "worse") state = badge("uncertain", "Below baseline");
  const [name, moved] = Object.entries(drift).sort(([, a], [, b]) => b - a)[0] ?? [];
  const cause = drifted && name && h("small", `Furthest from training: ${name}, by ${fixed(moved, 1)} σ`);
  return [drifted ? badge("uncertain", "Drifted") : state, error && h("small", error), cause];
}
