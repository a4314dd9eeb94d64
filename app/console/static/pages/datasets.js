import { all } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { NONE, number } from "../lib/format.js";
import { live } from "../lib/live.js";
import { empty, heading, link, table } from "../lib/parts.js";
import { can } from "../lib/session.js";

const [NAMED_COLUMNS, NAMED_MODELS] = [8, 4];

export const uploadLink = (look = ".primary") => can("write") && link("/upload", "Upload a file", `.button${look}`);

export const noData = () =>
  empty(
    "Start with a file",
    "Upload a historian export, a lab sheet or a session log as it was saved. " +
      "Then choose what to predict, and connect the plant's live tags.",
    uploadLink() || h("p", "That takes a write or an admin key."),
  );

const firstOf = (items, most) => [
  items.slice(0, most).map((item, index) => [index > 0 && ", ", item]),
  items.length > most && ` and ${number(items.length - most)} more`,
];

function datasetsTable(datasets, models) {
  const modelsOf = (dataset) =>
    models.filter((model) => model.dataset === dataset.name).map(({ name }) => link(`/models/${name}`, name));
  const columns = [
    ["Name", ({ name }) => link(`/datasets/${name}`, h("strong", name))],
    ["Time column", (dataset) => dataset.time_column ?? NONE],
    ["Columns", (dataset) => h("span.muted", firstOf(dataset.columns, NAMED_COLUMNS)), "words"],
    [
      "Models",
      (dataset) => modelsOf(dataset).length > 0 && h("span", firstOf(modelsOf(dataset), NAMED_MODELS)),
      "words",
    ],
  ];
  return h("section.card", table("Datasets", columns, datasets, ".records"));
}

export function datasetsPage() {
  async function list() {
    const [datasets, models] = await Promise.all([all("v1/datasets"), all("v1/models")]);
    return datasets.length
      ? datasetsTable(datasets, models)
      : empty("There are no datasets yet", "A file or a connector makes one.");
  }
  return [heading("Datasets", null, uploadLink()), live(5, list)];
}
