import { get, getFile, queryText } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { button, field, form, instantInput, submit } from "../../lib/forms.js";
import { link, toast } from "../../lib/parts.js";
import { go } from "../../lib/visit.js";
import { offerFile } from "../download.js";
import { rowsTable } from "./tables.js";

const PAGE = 100;
const NEWLINE = 10;

/** All rows as one CSV file, with the times that the dataset's own clock shows. The service gives them in pages. */
async function download(dataset, path) {
  const parts = [];
  let after;
  do {
    const response = await getFile(`${path}/rows`, { format: "csv", local: true, after });
    const bytes = new Uint8Array(await response.arrayBuffer());
    parts.push(after ? bytes.subarray(bytes.indexOf(NEWLINE) + 1) : bytes);
    after = response.headers.get("Link")?.match(/[?&]after=([-\d_]+)/)[1];
  } while (after);
  offerFile(`${dataset.name}.csv`, parts);
  toast(`Downloaded all rows${dataset.time_column ? `, with their times in ${dataset.timezone ?? "UTC"}` : ""}.`);
}

export async function rowsTab({ dataset, path, clock, query: { start, after, order } }) {
  const page = await get(`${path}/rows`, { limit: PAGE, start, after, order });
  const here = (query) => `/datasets/${dataset.name}/rows${queryText(query)}`;
  const from = dataset.start && instantInput(clock, page.rows[0]?.[dataset.time_column] ?? dataset.start);
  const jump = () => go(here({ start: from.instant() }));
  const actions = h(
    ".row",
    (start || after || order) && link(here(), "First rows", ".button"),
    (after || !order) && link(here({ order: "newest" }), "Newest rows", ".button"),
    page.next && link(here({ after: page.next, order }), order ? "Older rows" : "Next rows", ".button"),
    button("Download all as CSV", () => download(dataset, path)),
  );
  const search = from && form(jump, h(".inline", field("From", from), submit("Go", "")));
  return h("section.card", h(".spread.low", search || h("span"), actions), rowsTable(dataset, page.rows, clock));
}
