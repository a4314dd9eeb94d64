// One model on the overview: as a tile with its trend, or as a cell where there are many.
import { h } from "../../lib/dom.js";
import { age, count, elapsed, percent, toScale, withUnit } from "../../lib/format.js";
import { badge, link } from "../../lib/parts.js";
import { sparkline } from "../../lib/sparkline.js";
import { refusal } from "../../lib/wording/refusals.js";
import { inFewWords } from "../model/doubts.js";
import { predictedIn } from "../model/history.js";
import { beyond, bigNumber, hasReason, isCurrent, isLikely, reading, writerFor } from "../model/reading.js";
import { KINDS } from "../model/subject.js";

const WORTH_SAYING = 0.05;
/** These the reading says itself. */
const SAID = ["No value", "Out of date", "Uncertain", "Limit likely passed"];

const toneOf = ({ concerns }) => (concerns.length ? `.needy.${concerns[0].tone}` : "");

function trend(answer, rows = []) {
  const { target, limit, lower_limit: lower, age_seconds: seconds } = answer;
  const drawn = rows.slice(rows.findIndex((row) => row.value != null));
  const span = drawn.length > 1 && elapsed((Date.parse(drawn.at(-1).time) - Date.parse(drawn[0].time)) / 1000);
  const limits = [limit, lower].filter((end) => end != null);
  return h(
    "figure",
    span && sparkline(`${target}, predicted and measured over ${span}`, drawn, predictedIn(drawn), limits),
    h("figcaption.spread", h("small", span), seconds != null && h("small", `Newest data: ${age(seconds)}`)),
  );
}

/** A table model has no present value, so its tile shows how close it comes. */
function typicalError({ unit }, scores) {
  const words = scores && `Typical error on ${count(scores.rows, "test row")}`;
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
  const doubts = inFewWords(prediction.reasons.filter(({ code, column }) => column || code !== "stale")).map((line) =>
    h("li", line),
  );
  return h("", reading(prediction, answer, unit, horizon), doubts.length > 0 && h("ul.notes", doubts));
}

export function tile(answer, { rows, scores }) {
  const { model, target, task, version, fleet, concerns } = answer;
  const flags = concerns.filter(({ words }) => !SAID.includes(words)).map(({ tone, words }) => badge(tone, words));
  const about = [target, KINDS[task], `version ${version}`, fleet && `fleet ${fleet}`].filter(Boolean).join(" · ");
  return h(
    `article.card.tile${toneOf(answer)}`,
    { "aria-label": model },
    h("header", h("h3", link(`/models/${model}`, model)), h("small", about)),
    task === "table" && !answer.error ? typicalError(answer, scores) : present(answer),
    h(".row", flags),
    task !== "table" && trend(answer, rows),
  );
}

export function cell(answer) {
  const { model, target, task, fleet, unit, prediction, chance, concerns } = answer;
  // A sound member stands under its fleet's name.
  const name = fleet && !concerns.length ? target : model;

  const without =
    task === "table" ? "On request" : prediction && hasReason(prediction, "plant_off") ? "Plant off" : "–";
  const risk = chance >= WORTH_SAYING && `${percent(chance)} chance ${beyond(answer)}`;
  return h(
    `article.cell${toneOf(answer)}`,
    { "aria-label": model },
    h("h3", link(`/models/${model}`, name)),
    isCurrent(prediction)
      ? h("p.value", withUnit(writerFor(prediction)(prediction.value), unit))
      : h("p.muted", without),
    h(
      ".row",
      concerns.map(({ tone, words }) => badge(tone, words)),
      risk && h(isLikely(chance) ? "small.chance.likely" : "small.chance", risk),
    ),
  );
}
