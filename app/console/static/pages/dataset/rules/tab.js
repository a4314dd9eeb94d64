import { h } from "../../../lib/dom.js";
import { aliasesCard, calculatedCard } from "./columns.js";
import { conversionsCard, resetsCard } from "./instruments.js";
import { rangesCard, runningCard } from "./values.js";

/** What people know of the plant, and the data cannot tell. */
export function rulesTab(context) {
  const timed = Boolean(context.dataset.time_column);
  const cards = [
    rangesCard,
    timed && runningCard,
    calculatedCard,
    aliasesCard,
    timed && conversionsCard,
    timed && resetsCard,
  ];
  return h(
    ".halves.rules",
    cards.map((build) => build && build(context)),
  );
}
