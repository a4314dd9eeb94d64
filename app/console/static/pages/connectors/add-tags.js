// Choosing tags, by browsing the server or by typing their addresses.
import { all, get } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { count } from "../../lib/format.js";
import * as forms from "../../lib/forms.js";
import { card, notice, toast } from "../../lib/parts.js";
import { go, isAbandoned, newestOnly } from "../../lib/visit.js";
import { refusal } from "../../lib/wording/refusals.js";
import { serverBrowser } from "./browser.js";
import { chosenTags } from "./chosen-tags.js";
import { PROTOCOLS } from "./protocols.js";
import { interruption, setEntries } from "./state.js";

const { field, select } = forms;
const NEW_DATASET = "";

/** The dataset that the tags go to, which is the connector's own once it has tags. `changed` gets its summary. */
async function destination({ connector, query }, changed) {
  const datasets = await all("v1/datasets");
  const fit = datasets.filter((dataset) => !dataset.read_only && (dataset.time_column || !dataset.columns.length));
  const isFixed = Object.keys(connector.read).length > 0;
  const options = isFixed ? [connector.dataset] : [...fit.map(({ name }) => name), [NEW_DATASET, "A new dataset"]];
  const wanted = query.dataset ?? connector.dataset ?? (fit.length === 1 ? fit[0].name : NEW_DATASET);
  const [place, name] = [select(options, wanted), forms.newNameInput(connector.name, datasets)];
  const naming = field("Dataset name", name, forms.NAME_HINT);
  const exists = () => datasets.some((dataset) => dataset.name === place.value);
  const read = newestOnly(async () => (exists() ? get(`v1/datasets/${place.value}`) : { columns: [] }));

  async function load() {
    forms.offer(place.value === NEW_DATASET, naming);
    changed(await read());
  }

  await load();
  place.addEventListener("change", () => load().catch((error) => isAbandoned(error) || toast(error.message, "bad")));
  const elsewhere = isFixed && query.dataset && query.dataset !== connector.dataset;
  return {
    element: [
      elsewhere &&
        notice("uncertain", `This connector feeds ${connector.dataset}. To feed ${query.dataset}, add another.`),
      h(".fields", field("Store in", place), naming),
    ],
    name: () => place.value || name.value,
  };
}

function typedAddress({ kind }, chosen) {
  const { fields, read, name } = PROTOCOLS[kind].addressFields();
  const choose = () => chosen.add({ address: read(), name: name() });
  return forms.form(choose, h(".fields", fields), h(".row", forms.submit("Choose this tag", "")));
}

function tagBrowser({ connector, path }, chosen) {
  const isRead = (node) => Object.values(connector.read).includes(node.address);
  const tagOf = (node, folder) => ({ ...node, folder: folder.name });

  function choice(node, folder) {
    const box = forms.checkbox(isRead(node) || chosen.has(node.address));
    box.addEventListener("change", () => (box.checked ? chosen.add(tagOf(node, folder)) : chosen.drop(node.address)));
    return Object.assign(box, { ariaLabel: node.name, disabled: isRead(node) });
  }

  const tools = (nodes, folder) =>
    forms.button("Tick all", () => {
      chosen.add(...nodes.filter((node) => !isRead(node)).map((node) => tagOf(node, folder)));
      browser.draw();
    });

  const browser = serverBrowser(path, { title: "Read", choice, tools });
  return browser;
}

async function store(context, tags, dataset) {
  const results = tags.filter(({ isResult }) => isResult).map(({ column }) => column);
  await setEntries(context, "read", Object.fromEntries(tags.map((tag) => [tag.column, tag.address])), (current) => {
    if (![context.connector.dataset, dataset].includes(current.dataset)) throw refusal({ code: "changed_meanwhile" });
    return { dataset, results: [...current.results, ...results] };
  });
  toast(`Added ${count(tags.length, "tag")} to ${dataset}.`);
  go(`/connectors/${context.connector.name}/tags`);
}

export async function addTagsTab(context) {
  const { connector } = context;
  const chosen = chosenTags(Object.keys(connector.read), () => browser?.draw());
  const target = await destination(context, chosen.aimAt);
  const [isBrowsed, typing] = [connector.kind === "opcua", typedAddress(connector, chosen)];
  const browser = isBrowsed && connector.state === "connected" ? tagBrowser(context, chosen) : null;

  function review() {
    const [tags, content] = [chosen.read(), interruption(connector)];
    const save = () => store(context, tags, target.name());
    if (!content) return save();
    return forms.ask({ question: `Add ${count(tags.length, "tag")}?`, content, yes: "Add the tags", look: "" }, save);
  }

  const browsing = browser?.element ?? h("p.muted", "The server's tags are listed here once it is connected.");
  const finding = isBrowsed ? [browsing, h("details", h("summary", "Type a node id"), typing)] : typing;
  const naming = forms.form(review, target.element, chosen.element, h(".row", forms.submit("Add the tags")));
  const about = "A lab result is stored once. Any other tag is stored again while it is steady.";
  return [card({ title: "Choose the tags" }, finding), card({ title: "Name their columns", about }, naming)];
}
