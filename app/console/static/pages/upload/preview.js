// What a file would put into its dataset.
import { clockOf } from "../../lib/clock.js";
import { h } from "../../lib/dom.js";
import { count, listed, sentence } from "../../lib/format.js";
import { card, notice } from "../../lib/parts.js";
import { columnsTable, readingNotes, rowsTable, summaryFacts } from "../dataset/tables.js";

const [FIRST_ROWS, NAMED_COLUMNS] = [8, 6];

/** What a write does to the values that are there. `verbs` are those for adding, replacing and leaving hidden. */
function effects({ added, replaced, hidden }, [add, replace, leave]) {
  return listed(
    [
      (added || !replaced) && `${add} ${count(added, "value")}`,
      replaced && `${replace} ${count(replaced, "stored value")}`,
      hidden && `${leave} ${count(hidden, "withdrawn value")} hidden`,
    ].filter(Boolean),
  );
}

export const wouldDo = (preview) => `This would ${effects(preview, ["add", "replace", "leave"])}.`;

export const didDo = (written) => sentence(`${effects(written, ["added", "replaced", "left"])}.`);

function some(names) {
  const rest = names.length - NAMED_COLUMNS;
  return listed(rest > 1 ? [...names.slice(0, NAMED_COLUMNS), `${rest} more`] : names);
}

/** A column that merges by its name alone may be another quantity, so it is named. */
function outcome(preview, dataset) {
  const names = preview.columns.map(({ name }) => name).filter((name) => name !== preview.time_column);
  const { true: known, false: fresh } = Object.groupBy(names, (name) => dataset.columns.includes(name));
  const isIdle = !preview.added && !preview.replaced && !preview.hidden;
  return notice(
    preview.replaced || preview.hidden || isIdle ? "uncertain" : "info",
    h("strong", isIdle ? "The dataset already has all these values." : wouldDo(preview)),
    known && ` It continues ${some(known)}.`,
    fresh && ` New to the dataset: ${some(fresh)}.`,
  );
}

/** `dataset` is the entry of the one that the file is added to. `fields` settle what the notes leave open. */
export function previewCard(preview, dataset, fields) {
  const clock = clockOf(preview);
  return card(
    { title: "What will be stored" },
    summaryFacts(preview, clock),
    dataset && outcome(preview, dataset),
    readingNotes(preview),
    fields,
    rowsTable(preview, preview.first_rows.slice(0, FIRST_ROWS), clock),
    h("details", h("summary", "Each column's type and range"), columnsTable(preview)),
  );
}
