import { get, ifGone, queryText, tagOf } from "../../lib/api.js";
import { clockOf } from "../../lib/clock.js";
import { h, refill } from "../../lib/dom.js";
import { count } from "../../lib/format.js";
import { followWith } from "../../lib/live.js";
import { card, empty, heading, link, problem, tabs } from "../../lib/parts.js";
import { can } from "../../lib/session.js";
import { tuneLink } from "../tune.js";
import { mayChange, mayWrite } from "./changes.js";
import { countsTab } from "./counts.js";
import { distributionsTab, relationsTab } from "./distributions.js";
import { labTab } from "./lab/tab.js";
import { rhythmTab } from "./rhythm.js";
import { rowsTab } from "./rows.js";
import { rulesTab } from "./rules/tab.js";
import { deleteCard, settingsTab } from "./settings.js";
import { columnsTable, measuredColumns, numberColumns, readingNotes, timeColumns } from "./tables.js";
import { trendsTab } from "./trends.js";

function columnsTab({ dataset }) {
  if (!dataset.columns.length) return empty("Nothing has arrived yet", "Add a file, or let a connector feed it.");
  return [
    card({ title: "Columns" }, columnsTable(dataset)),
    dataset.reading.notes.length > 0 && card({ title: "Notes on the reading" }, readingNotes(dataset)),
  ];
}

function viewsOf(dataset) {
  const [numbers, timed] = [numberColumns(dataset).length, Boolean(dataset.start)];
  const mayBeLog = timeColumns(dataset).length > 1 || (timed && numbers > 0 && !dataset.key_column);
  const hasResults = dataset.time_column && !dataset.read_only && (can("write") || measuredColumns(dataset).length > 0);
  return {
    trends: numbers && ["Trends", trendsTab],
    columns: ["Columns", columnsTab],
    distributions: numbers && ["Distributions", distributionsTab],
    relations: numbers > 1 && ["Relations", relationsTab],
    rhythm: numbers && timed && ["Cycles", rhythmTab],
    rows: dataset.rows && ["Rows", rowsTab],
    lab: hasResults && ["Lab results", labTab],
    rules: numbers && !dataset.read_only && ["Rules", rulesTab],
    // Counting takes away a log's key, which only an admin may do.
    counts: mayBeLog && (dataset.key_column ? mayChange : mayWrite)(dataset) && ["Count sessions", countsTab],
    settings: can("admin") && ["Settings", settingsTab],
  };
}

function extent(dataset, clock) {
  const size = `${count(dataset.rows, "row")} · ${count(dataset.columns.length, "column")}`;
  return dataset.start ? `${size} · ${clock.show(dataset.start)} to ${clock.show(dataset.end)} (${clock.zone})` : size;
}

/** What the page is built from. New rows alone change only its heading. */
const shape = (dataset) => [tagOf(dataset), dataset.columns.map(({ name, type }) => [name, type])];

export async function datasetPage(name, tab, query) {
  const path = `v1/datasets/${name}`;
  const dataset = await get(path).catch((error) => (error.status === 409 ? { error } : Promise.reject(error)));
  // Counts whose log is gone have nothing to show, but can still be deleted.
  if (dataset.error) return [heading(name), problem(dataset.error), can("admin") && deleteCard(name, path)];
  const clock = clockOf(dataset);
  const about = h("span", extent(dataset, clock));

  async function look() {
    const current = await get(path).catch(ifGone);
    if (current) refill(about, extent(current, clock));
    return current && shape(current);
  }

  const mayFeed = mayChange(dataset) && (dataset.time_column || !dataset.rows);
  const actions = [
    mayWrite(dataset) && link(`/upload?into=${name}`, "Add a file", ".button"),
    mayFeed && link(`/connectors${queryText({ dataset: name })}`, "Connect live tags", ".button"),
    numberColumns(dataset).length > 0 && tuneLink({ dataset: name }),
  ];
  return [
    heading(dataset.name, about, actions),
    followWith(look, shape(dataset)),
    await tabs((view) => `/datasets/${name}/${view}`, viewsOf(dataset), tab, { dataset, path, clock, query }),
  ];
}
