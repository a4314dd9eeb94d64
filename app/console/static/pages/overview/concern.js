// How much a model needs someone, from its present answer and its events.
import { isUnseen } from "../alerts/events.js";
import { hasReason, isCurrent, isLikely, isOld } from "../model/reading.js";

// Worst first. Each has its tone, its words, and whether it holds.
const CONCERNS = [
  ["bad", "Alert raised", ({ events }) => events.some((event) => event.open && isUnseen(event))],
  ["bad", "Limit likely passed", ({ chance }) => isLikely(chance)],
  ["bad", "Permit likely broken", ({ permits }) => Object.values(permits).some(isLikely)],
  [
    "bad",
    "No value",
    ({ error, prediction }) => error || (prediction?.quality === "bad" && !hasReason(prediction, "plant_off")),
  ],
  ["uncertain", "Alert acknowledged", ({ events }) => events.some((event) => event.open && !isUnseen(event))],
  ["uncertain", "Out of date", ({ prediction }) => prediction?.quality === "uncertain" && isOld(prediction)],
  ["uncertain", "Uncertain", ({ prediction }) => prediction?.quality === "uncertain" && !isOld(prediction)],
  ["uncertain", "Drifted", ({ drifted }) => drifted],
  ["idle", "Not evaluated yet", ({ task, prediction, error }) => task !== "table" && !prediction && !error],
];

function judged(answer, events = []) {
  const isNew = answer.error?.code === "not_evaluated";
  const [error, prediction] = isNew ? [] : [answer.error, answer.predictions[0]];
  const chance = isCurrent(prediction) ? (answer.peak_exceedance ?? prediction.exceedance) : null;
  const own = { ...answer, error, prediction, chance, events };
  const holding = CONCERNS.filter(([, , holds]) => holds(own));
  const rank = holding.length ? CONCERNS.indexOf(holding[0]) : CONCERNS.length;
  return { ...own, rank, concerns: holding.map(([tone, words]) => ({ tone, words })) };
}

/** The answers of `/v1/current`, worst first. Each gets its `prediction`, `chance`, `events` and `concerns`. */
export function worstFirst(answers, events) {
  const byModel = Map.groupBy(events, ({ model }) => model);
  // Equals go by name and not by their numbers, so that tiles keep their places.
  const byName = new Intl.Collator("en", { numeric: true }).compare;
  return answers
    .map((answer) => judged(answer, byModel.get(answer.model)))
    .sort((a, b) => a.rank - b.rank || (a.task === "table") - (b.task === "table") || byName(a.model, b.model));
}
