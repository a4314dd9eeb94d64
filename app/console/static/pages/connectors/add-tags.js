// Choosing tags, and the column that each of them feeds.
import { all, get } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { count, number } from "../../lib/format.js";
import * as forms from "../../lib/forms.js";
import { card, notice, table, toast } from "../../lib/parts.js";
import { go, newestOnly } from "../../lib/visit.js";
import { refusal } from "../../lib/wording/refusals.js";
import { serverBrowser } from "./browser.js";
import { PROTOCOLS } from "./protocols.js";
import { interruption, setEntries } from "./state.js";

const { field, input, select } = forms;
const NEW_DATASET = "";
const SPARSE_SHARE = 1 / 3;

const folded = (name) => name.toLowerCase().replace(/[^\p{L}\p{N}]/gu, "");

/** The dataset that the tags go to, which is the connector's own once it has tags. `changed` gets its columns. */
async function destination({ connector, query }, changed) {
  const datasets = await all("v1/datasets");
  const fit = datasets.filter((dataset) => !dataset.read_only && (dataset.time_column || !dataset.columns.length));
  const isFixed = Object.keys(connector.read).length > 0;
  const options = isFixed ? [connector.dataset] : [...fit.map(({ name }) => name), [NEW_DATASET, "A new dataset"]];
  const wanted = query.dataset ?? connector.dataset ?? (fit.length === 1 ? fit[0].name : NEW_DATASET);
  const [place, name] = [select(options, wanted), forms.nameInput(forms.freeName(connector.name, datasets))];
  const naming = field("Dataset name", name, forms.NAME_HINT);
  const exists = () => datasets.some((dataset) => dataset.name === place.value);
  const read = newestOnly(async () => (exists() ? get(`v1/datasets/${place.value}`) : { columns: [] }));

  async function load() {
    forms.offer(place.value === NEW_DATASET, naming);
    const { rows, columns } = await read();
    const values = columns.filter(({ type }) => type !== "time");
    changed(values.map((column) => ({ ...column, count: rows - column.missing })));
  }

  await load();
  place.addEventListener("change", () => load().catch((error) => toast(error.message, "bad")));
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

function typedAddress(connector, pick) {
  const { fields, read, name } = PROTOCOLS[connector.kind].addressFields();
  return forms.form(() => pick(read(), name()), h(".fields", fields), h(".row", forms.submit("Choose this tag", "")));
}

export async function addTagsTab(context) {
  const { connector, path } = context;
  const [picked, list] = [new Map(), h("")];
  let columns = [];
  const target = await destination(context, (found) => {
    columns = found;
    for (const tag of picked.values()) if (!tag.isNamed) tag.column.value = nameFor(tag);
    showPicked();
  });

  /** The column of the same name, if it is free. Tags in different folders often share a name. */
  function nameFor(tag) {
    const others = [...picked.values()].filter((other) => other !== tag).map(({ column }) => column.value);
    const isFree = (name) => !others.includes(name) && !Object.hasOwn(connector.read, name);
    const known = columns.find(({ name }) => folded(name) === folded(tag.name))?.name;
    return (
      [known, tag.name, tag.folder && `${tag.folder} ${tag.name}`].find((name) => name && isFree(name)) ?? tag.address
    );
  }

  function pick(address, name, folder) {
    if (picked.has(address)) return;
    const tag = { address, name, folder, fate: h("small"), isResult: forms.checkbox(false) };
    tag.isResult.ariaLabel = `${name} is a lab result`;
    tag.column = input({ required: true, value: nameFor(tag), "aria-label": `Column for ${name}` });
    tag.column.addEventListener("input", () => describe(Object.assign(tag, { isNamed: true })));
    picked.set(address, tag);
  }

  function describe({ column, fate }) {
    const known = columns.find(({ name }) => name === column.value.trim());
    const range = known?.min != null ? `, which has been ${number(known.min)} to ${number(known.max)}` : "";
    const isSparse = known?.count < SPARSE_SHARE * Math.max(...columns.map(({ count }) => count));
    const asking = isSparse && h("strong", " It has few values. Is it a lab result?");
    fill(fate, known ? `Continues that column${range}.` : "A new column.", asking);
  }

  function showPicked() {
    const names = columns.map(({ name }) => name);
    const drop = (tag) => forms.button("Drop", () => changed(picked.delete(tag.address)));
    const layout = [
      ["Tag", ({ address }) => address, "words"],
      ["Column", ({ column }) => forms.suggesting(column, names)],
      ["", ({ fate }) => fate, "words"],
      ["Lab result", ({ isResult }) => isResult],
      ["", (tag) => h(".row", drop(tag))],
    ];
    picked.forEach(describe);
    fill(
      list,
      picked.size
        ? table("Chosen tags", layout, [...picked.values()], ".records")
        : h("p.muted", "None is chosen yet."),
    );
    list.toggleAttribute("data-edited", picked.size > 0);
  }

  function changed() {
    showPicked();
    browser?.draw();
  }

  const isRead = (node) => Object.values(connector.read).includes(node.address);

  function tickBox(node, folder) {
    const box = forms.checkbox(isRead(node) || picked.has(node.address));
    box.addEventListener("change", () =>
      showPicked(box.checked ? pick(node.address, node.name, folder.name) : picked.delete(node.address)),
    );
    return Object.assign(box, { ariaLabel: node.name, disabled: isRead(node) });
  }

  function tickAll(nodes, folder) {
    const unread = nodes.filter((node) => !isRead(node));
    return forms.button("Tick all", () =>
      changed(unread.forEach((node) => pick(node.address, node.name, folder.name))),
    );
  }

  function review() {
    const tags = [...picked.values()].map((tag) => ({ ...tag, column: tag.column.value.trim() }));
    if (!tags.length) throw new Error("First choose a tag.");
    const names = [...Object.keys(connector.read), ...tags.map(({ column }) => column)];
    const twice = names.find((name, place) => names.indexOf(name) !== place);
    if (twice) throw new Error(`Two tags would feed the column ${twice}. Give each a column of its own.`);

    async function save() {
      const results = tags.filter(({ isResult }) => isResult.checked).map(({ column }) => column);
      await setEntries(context, "read", Object.fromEntries(tags.map((tag) => [tag.column, tag.address])), (current) => {
        if (current.dataset !== connector.dataset && current.dataset !== target.name())
          throw refusal({ code: "changed_meanwhile" });
        return { dataset: target.name(), results: [...current.results, ...results] };
      });
      toast(`Added ${count(tags.length, "tag")}. They are stored in ${target.name()}.`);
      go(`/connectors/${connector.name}/tags`);
    }

    const content = interruption(connector);
    return content
      ? forms.ask({ question: `Add ${count(tags.length, "tag")}?`, content, yes: "Add the tags", look: "" }, save)
      : save();
  }

  const canBrowse = connector.kind === "opcua" && connector.state === "connected";
  const browser = canBrowse ? serverBrowser(path, { title: "Read", choice: tickBox, tools: tickAll }) : null;
  const typing = typedAddress(connector, (address, name) => changed(pick(address, name)));
  const waiting =
    connector.kind === "opcua" && !browser && h("p.muted", "The server's tags are listed here once it is connected.");
  const finding =
    connector.kind === "opcua"
      ? [browser?.element, waiting, h("details", h("summary", "Type a node id"), typing)]
      : typing;
  const about = "A lab result is stored once. Any other tag is stored again while it is steady.";
  return [
    card({ title: "Choose the tags" }, finding),
    card(
      { title: "Name their columns", about },
      forms.form(review, target.element, list, h(".row", forms.submit("Add the tags"))),
    ),
  ];
}
