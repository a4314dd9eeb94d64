// The columns that a model predicts from.
import { fill, h } from "../../lib/dom.js";
import { choices } from "../../lib/forms.js";
import { notice } from "../../lib/parts.js";
import { isAbandoned, newestOnly } from "../../lib/visit.js";
import { columnOptions } from "../dataset/tables.js";

const HINTS = {
  forecast: "A forecast can only use inputs whose future is known, and is sent in rows that are dated ahead.",
  sensor: "Each must be known at the time of the estimate, and has to keep arriving.",
  table: "Callers have to send each of them.",
};

/**
 * `show(targets, kind, earlier)` ticks the `earlier` inputs, or else those that `defaults()` says the job would take.
 * `read()` gives the inputs, or undefined while they are the job's own.
 */
export function inputsChooser(dataset, defaults) {
  const element = h(".stack");
  const newest = newestOnly(async (earlier) => earlier ?? defaults());
  let boxes, isChosen;

  async function show(targets, kind, earlier) {
    [boxes, isChosen] = [null, Boolean(earlier)];
    fill(element, targets.length > 0 && h("p.muted", "Looking for inputs…"));
    if (!targets.length) return;
    const [ticked, refusal] = await newest(earlier).then(
      (names) => [names],
      (error) => [[], error],
    );
    if (refusal && isAbandoned(refusal)) return;
    const others = dataset.columns.filter(({ name, type }) => type !== "time" && !targets.includes(name));
    const lost = ticked.filter((name) => !dataset.columns.some((column) => column.name === name));
    boxes = choices("Inputs", columnOptions(others), ticked);
    boxes.addEventListener("change", () => (isChosen = true));
    fill(
      element,
      refusal && notice("uncertain", refusal.message),
      lost.length > 0 && notice("uncertain", `The dataset no longer has these inputs: ${lost.join(", ")}.`),
      others.length > 0 && h("", boxes, h("small", HINTS[kind])),
    );
  }

  return { element, show, read: () => (isChosen ? boxes.ticked() : undefined) };
}
