// A dataset's summary and rows, as both the upload and the dataset's page show them.
import { h } from "../../lib/dom.js";
import { NONE, exact, number, percent, titled } from "../../lib/format.js";
import { facts, notes, table } from "../../lib/parts.js";

export const numberColumns = (dataset) => dataset.columns.filter(({ type }) => type === "number");

/** The number columns that values can be sent to. */
export const measuredColumns = (dataset) =>
  numberColumns(dataset).filter(({ name }) => !Object.hasOwn(dataset.calculated, name));

/** Columns as the options of a field. */
export const columnOptions = (columns) => columns.map(({ name, unit }) => [name, titled(name, unit)]);

export const timeColumns = (dataset) => dataset.columns.filter(({ type }) => type === "time");

export const unitOf = (dataset, column) => dataset?.columns.find(({ name }) => name === column)?.unit;

export const summaryFacts = (dataset, clock) =>
  facts([
    ["Rows", number(dataset.rows)],
    ["Columns", number(dataset.columns.length)],
    ["Time column", dataset.time_column ?? "None"],
    dataset.start && ["From", clock.show(dataset.start)],
    dataset.end && ["To", clock.show(dataset.end)],
    dataset.start && ["Times shown in", clock.zone],
  ]);

/** The notes on a reading. Columns' names are put in quotes, by which like notes are told from others. */
export function readingNotes({ reading, columns }) {
  const names = columns.map(({ name }) => name).sort((one, other) => other.length - one.length);
  function quoted(note) {
    const name = names.find((name) => note.includes(` in ${name} `));
    return name ? note.replace(` in ${name} `, () => ` in '${name}' `) : note;
  }
  return notes(reading.notes.map(quoted).map((note) => note.replace(/(`key_column`) to null/, "$1 to “None”")));
}

export function rowsTable(dataset, rows, clock) {
  const columns = dataset.columns.map(({ name, type, unit }) => [
    [h("strong", name), h("br"), titled(name, unit) === name ? type : `${type}, ${unit}`],
    (row) => (row[name] == null ? h("span.muted", NONE) : type === "time" ? clock.show(row[name]) : exact(row[name])),
    type === "number" && "number",
  ]);
  return table("Rows", columns, rows);
}

export function columnsTable(dataset) {
  const missing = (column) =>
    column.missing ? `${number(column.missing)} (${percent(column.missing / dataset.rows)})` : 0;
  const columns = [
    ["Column", ({ name }) => name],
    ["Type", ({ name, type }) => (Object.hasOwn(dataset.calculated, name) ? "calculated" : type)],
    ["Unit", ({ unit }) => unit ?? NONE],
    ["Missing", missing, "number"],
    ["Lowest", ({ min }) => number(min), "number"],
    ["Mean", ({ mean }) => number(mean), "number"],
    ["Highest", ({ max }) => number(max), "number"],
  ];
  return table("Columns", columns, dataset.columns);
}
