// One model on the overview: as a tile with its trend, or as a cell where there are many.
import { h } from "../../lib/dom.js";
import { age, count, elapsed, fixed, percent, toScale, withUnit } from "../../lib/format.js";
import { badge, link } from "../../lib/parts.js";
import { sparkline } from "../../lib/sparkline.js";
import { refusal } from "../../lib/wording/refusals.js";
import { inFewWords } from "../model/doubts.js";
import { predictedIn } from "../model/history.js";
import { beyond, bigNumber, hasReason, isLikely, isOld, reading, writerFor } from "../model/reading.js";
import { KINDS } from "../model/subject.js";

const WORTH_SAYING = 0.05;
/** These the reading says itself. */
const SAID = ["No value", "Out of date", "Uncertain"];

const toneOf = ({ concerns }) => (concerns.length ? `.needy.${concerns[0].tone}` : "");

function trend(answer, rows) {
  const drawn = rows.slice(
    Math.max(
      0,
      rows.findIndex((row) => row.value != null),
    ),
  );
  if (drawn.length < 2) return null;
  const limits = [answer.limit, answer.lower_limit].filter((limit) => limit != null);
  const span = elapsed((Date.parse(drawn.at(-1).time) - Date.parse(drawn[0].time)) / 1000);
  return h(
    "figure",
    sparkline(`${answer.target}, predicted and measured over ${span}`, drawn, predictedIn(drawn), limits),
    h("figcaption", h("small", `Over ${span}`)),
  );
}

/** A table model has no present value, so its tile shows how close it comes. */
function typicalError({ unit }, scores) {
  const words = scores && `Typical error on ${count(scores.rows, "test row")} · R² ${fixed(scores.r2, 2)}`;
  return h(
    ".reading",
    scores && [bigNumber(`±${toScale(scores.rmse)(scores.rmse)}`, unit), h("p", words)],
    h("small", "It answers when it is asked."),
  );
}

function present(answer) {
  const { prediction, error, task, unit, chance } = answer;
  if (error)
    return h(".reading", h(".row", h("p.value.none", "No value"), badge("bad", "Bad")), h("p", refusal(error).message));
  if (!prediction) return h("p.value.none", "No value yet");
  const horizon = task === "forecast" && { chance, words: "within its horizon" };
  const doubts = inFewWords(prediction.reasons).map((line) => h("li", line));
  return [reading(prediction, answer, unit, horizon), doubts.length > 0 && h("ul.notes", doubts)];
}

export function tile(answer, { rows, scores }) {
  const { model, target, task, version, fleet, concerns, age_seconds: seconds } = answer;
  const flags = concerns.filter(({ words }) => !SAID.includes(words)).map(({ tone, words }) => badge(tone, words));
  const about = [target, KINDS[task], `version ${version}`, fleet && `fleet ${fleet}`].filter(Boolean).join(" · ");
  return h(
    `article.card.tile${toneOf(answer)}`,
    { "aria-label": model },
    h("header", h("h3", link(`/models/${model}`, model)), h("small", about)),
    task === "table" && !answer.error ? typicalError(answer, scores) : present(answer),
    h(".row", flags),
    rows && trend(answer, rows),
    seconds != null && h("small", `Newest data: ${age(seconds)}`),
  );
}

export function cell(answer) {
  const { model, task, unit, prediction, chance, concerns } = answer;
  const isShown = prediction?.value != null && !isOld(prediction);
  const without =
    task === "table" ? "On request" : prediction && hasReason(prediction, "plant_off") ? "Plant off" : "–";
  const risk = chance >= WORTH_SAYING && `${percent(chance)} chance ${beyond(answer)}`;
  return h(
    `article.cell${toneOf(answer)}`,
    { "aria-label": model },
    h("h3", link(`/models/${model}`, model)),
    isShown ? h("p.value", withUnit(writerFor(prediction)(prediction.value), unit)) : h("p.muted", without),
    h(
      ".row",
      concerns.map(({ tone, words }) => badge(tone, words)),
      risk && h(isLikely(chance) ? "small.chance.likely" : "small.chance", risk),
    ),
  );
}
