// What a caller pastes. Each snippet runs as it stands, once a key is put in place of its one placeholder.
import { address, now, post, queryText } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { button } from "../../lib/forms.js";
import { card, copyable, link } from "../../lib/parts.js";
import { can } from "../../lib/session.js";
import { exampleRow } from "./what-if.js";

const [READ_KEY, WRITE_KEY] = ["READ_KEY", "WRITE_KEY"];
const ROUTES = { table: "predict", sensor: "current", forecast: "forecast" };

const quoted = (text) => `'${text.replaceAll("'", `'\\''`)}'`;

const curl = (key, url, data) =>
  [`curl -H "Authorization: Bearer ${key}"`, quoted(url), data].filter(Boolean).join(" \\\n  ");

const rowsData = (row) => `-d ${quoted(JSON.stringify({ rows: [row] }))}`;

function python(key, url, row) {
  const cells = Object.entries(row ?? {}).map(
    ([name, value]) => `    ${JSON.stringify(name)}: ${value == null ? "None" : JSON.stringify(value)},\n`,
  );
  const request = row
    ? `row = {\n${cells.join("")}}\nrequest = Request(url, json.dumps({"rows": [row]}).encode(), headers)`
    : "request = Request(url, headers=headers)";
  return `import json
from urllib.request import Request, urlopen

url = ${JSON.stringify(url)}
headers = {"Authorization": "Bearer ${key}"}
${request}
for prediction in json.load(urlopen(request))["predictions"]:
    print(prediction["value"], prediction["quality"])`;
}

/** Each is [title, what it does, its text for a read key]. */
function snippetsOf({ model, dataset, path, which }, example) {
  const url = (query) => address(`${path}/${ROUTES[model.task]}`, { ...which, ...query });
  const row = model.task === "table" ? example : null;
  const time = new Date(now()).toISOString().replace(/\.\d+/, "");
  const feed = () => rowsData({ [dataset.time_column]: time, ...example });
  return [
    ["curl", "Asks for the value, its interval and its quality.", (key) => curl(key, url(), row && rowsData(row))],
    ["Python", "Needs nothing installed.", (key) => python(key, url(), row)],
    row && [
      "A whole file",
      "Predicts each row of your file rows.csv, and answers in CSV.",
      (key) => curl(key, url({ format: "csv" }), "--data-binary @rows.csv"),
    ],
    !row && ["Excel or Power BI", "Paste it under Data, From Web.", (key) => url({ format: "csv", key })],
    model.task === "sensor" && [
      "A PLC",
      "The bare number while it is good, and no body at all otherwise.",
      (key) => url({ format: "number", key }),
    ],
    model.task === "sensor" &&
      dataset && [
        "Feed the sensor",
        `Put a write key in place of ${WRITE_KEY}. This stores a row, so send your own time and readings.`,
        () => curl(WRITE_KEY, address(`v1/datasets/${dataset.name}/rows`), feed()),
      ],
  ].filter(Boolean);
}

export async function snippetsTab(subject) {
  const { model } = subject;
  const example = model.task !== "forecast" && (await exampleRow(subject));
  const snippets = snippetsOf(subject, example).map(([title, about, text]) => ({
    title,
    about,
    text,
    ...copyable(text(READ_KEY)),
  }));
  const advice = h("p", `Put a read key in place of ${READ_KEY}. `, !can("admin") && "An admin can make one for you.");

  async function makeKey() {
    const { key, name } = await post("v1/keys", { name: `${model.name} caller`.slice(-64), scope: "read" });
    for (const { block, text } of snippets) block.textContent = text(key);
    advice.textContent = `The new read key “${name}” is filled in. It is shown only now, so copy what you need.`;
    advice.dataset.edited = "";
    making.remove();
  }

  const making = can("admin") && button("Make a read key and fill it in", makeKey);
  const writeBack =
    can("admin") &&
    model.task !== "table" &&
    link(`/connectors${queryText({ model: model.name })}`, "Write it to the plant", ".button");
  return [
    h(".spread", advice, h(".row", making, writeBack)),
    snippets.map(({ title, about, block, button: actions }) => card({ title, about, actions }, block)),
  ];
}
