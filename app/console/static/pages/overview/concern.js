// How much a model needs someone, from its present answer and its events.
import { isUnseen } from "../alerts/events.js";
import { hasReason, isLikely, isOld } from "../model/reading.js";

export const chanceOf = ({ predictions: [prediction], peak_exceedance: peak }) =>
  prediction?.value == null || isOld(prediction) ? null : (peak ?? prediction.exceedance);

// Worst first. Each has its tone, its words, and whether it holds.
const CONCERNS = [
  ["bad", "Alert raised", ({ events }) => events.some((event) => event.open && isUnseen(event))],
  ["bad", "Limit likely passed", ({ chance }) => isLikely(chance)],
  [
    "bad",
    "No value",
    ({ error, prediction }) => error || (prediction?.quality === "bad" && !hasReason(prediction, "plant_off")),
  ],
  ["uncertain", "Alert acknowledged", ({ events }) => events.some(({ open }) => open)],
  ["uncertain", "Out of date", ({ prediction }) => prediction?.quality === "uncertain" && isOld(prediction)],
  ["uncertain", "Uncertain", ({ prediction }) => prediction?.quality === "uncertain"],
  ["uncertain", "Drifted", ({ drifted }) => drifted],
];

/** The answers of `/v1/current`, worst first. Each gets its `prediction`, `chance`, `events` and `concerns`. */
export function worstFirst(answers, events) {
  const byModel = Map.groupBy(events, ({ model }) => model);
  const judged = answers.map((answer) => {
    const own = {
      ...answer,
      prediction: answer.predictions[0],
      chance: chanceOf(answer),
      events: byModel.get(answer.model) ?? [],
    };
    const holding = CONCERNS.filter(([, , holds]) => holds(own));
    const rank = holding.length ? CONCERNS.indexOf(holding[0]) : CONCERNS.length;
    return { ...own, rank, concerns: holding.map(([tone, words]) => ({ tone, words })) };
  });
  // Equals go by name and not by their numbers, so that tiles keep their places.
  const byName = new Intl.Collator("en", { numeric: true }).compare;
  return judged.sort(
    (a, b) => a.rank - b.rank || (a.task === "table") - (b.task === "table") || byName(a.model, b.model),
  );
}
