// Which models' answers a connector writes to the plant, and where.
import { all } from "../../lib/api.js";
import { h, refill } from "../../lib/dom.js";
import * as forms from "../../lib/forms.js";
import { card, link, notice, table, toast } from "../../lib/parts.js";
import { can } from "../../lib/session.js";
import { go } from "../../lib/visit.js";
import { entryOf } from "../dataset/changes.js";
import { serverBrowser } from "./browser.js";
import { PROTOCOLS } from "./protocols.js";
import { interruption, sampleColumns, setEntries } from "./state.js";

const { affected, field, select } = forms;

// Each number that can be written has a label, and the words for what its address gets.
const ROLES = {
  value: ["Value", "the estimate"],
  quality: ["Quality", "192 for good, 64 for uncertain and 0 for bad"],
  heartbeat: ["Heartbeat", "a count that goes up every second"],
  lower: ["Lower bound", "the lower end of the 90% interval"],
  upper: ["Upper bound", "the upper end of the 90% interval"],
  exceedance: ["Chance past the limit", "the chance of passing the limit, from 0 to 1"],
};

const used = (outputs) => Object.entries(outputs ?? {}).filter(([, address]) => address);
const targets = (outputs) => used(outputs).map(([role, address]) => [h("code", address), ` gets ${ROLES[role][1]}`]);

function warnings({ read }, outputs) {
  const overwritten = Object.entries(read).filter(([, address]) => Object.values(outputs).includes(address));
  return [
    ...overwritten.map(([column, address]) =>
      notice("bad", `${address} is also read, as ${column}. Its measurement would be overwritten.`),
    ),
    !outputs.quality && notice("uncertain", "With no quality address, a PLC may not learn that a value is bad."),
    !outputs.heartbeat && notice("uncertain", "With no heartbeat, a PLC cannot tell that softgauge has stopped."),
  ];
}

function stopButton(context, model) {
  const { connector } = context;
  const others = Object.fromEntries(Object.entries(connector.write).filter(([name]) => name !== model));
  const consequence = () => [
    affected(
      "These addresses are marked bad, and are then no longer written:",
      used(connector.write[model]).map(([, address]) => address),
    ),
    interruption({ ...connector, write: others }),
  ];
  return forms.carefulButton("Stop writing", `Stop writing ${model} to the plant?`, consequence, async () => {
    await setEntries(context, "write", { [model]: null });
    toast(`${model} is no longer written to the plant.`);
    go(`/connectors/${connector.name}/write`);
  });
}

function outputsCard(context) {
  const { connector, whileLive } = context;
  const [models, list] = [Object.keys(connector.write), h("")];
  const about = "The PLC should use a value only while its quality is 192 and the heartbeat moves.";
  if (!models.length)
    return card({ title: "Written back" }, h("p.muted", "Nothing. This connector changes nothing in the plant."));
  const addresses = (model) =>
    h(
      "",
      used(connector.write[model]).map(([role, address]) => h("p", h("small", `${ROLES[role][0]}: `), address)),
    );

  const formLink = (model, text) => link(`/connectors/${connector.name}/write?model=${model}`, text, ".button");

  function show({ outputs }) {
    const columns = [
      ["Model", (model) => link(`/models/${model}`, h("strong", model))],
      ...sampleColumns("Last written", (model) => entryOf(outputs, model)),
      ["Addresses", addresses],
      can("admin") && ["", (model) => h(".row", formLink(model, "Change"), stopButton(context, model))],
    ];
    refill(list, table("Written back", columns, models, ".records.steady"));
  }

  return card(
    { title: "Written back", about, actions: can("admin") && formLink("", "Add a model") },
    whileLive(show, list),
  );
}

/** Beside each variable that may be written, a choice of what it gets, which fills the `addresses`. */
function addressPicker({ connector, path }, addresses) {
  function choice(node) {
    const role = Object.keys(ROLES).find((role) => addresses[role].value === node.address);
    const options = [["", "Nothing"], ...Object.entries(ROLES).map(([role, [label]]) => [role, label])];
    const control = select(options, role, { "aria-label": `${node.name} gets` });
    control.addEventListener("change", () => {
      for (const address of Object.values(addresses)) if (address.value === node.address) address.value = "";
      if (control.value) addresses[control.value].value = node.address;
      browser.draw();
    });
    return control;
  }
  const browser =
    connector.kind === "opcua" &&
    connector.state === "connected" &&
    serverBrowser(path, { title: "Gets", choice, offers: (node) => node.writable });
  return browser;
}

async function outputsForm(context) {
  const { connector, query } = context;
  const models = (await all("v1/models")).filter(({ task }) => task !== "table").map(({ name }) => name);
  if (!models.length)
    return notice("idle", "There is no sensor or forecast to write back yet. ", link("/tune", "Tune one"), ".");
  const model = select([["", "Choose a model"], ...models], query.model, { required: true });
  const addresses = Object.fromEntries(
    Object.keys(ROLES).map((role) => [role, forms.input({ placeholder: "Not written" })]),
  );
  Object.assign(addresses.value, { required: true, placeholder: PROTOCOLS[connector.kind].output });
  const browser = addressPicker(context, addresses);

  function fit() {
    const present = entryOf(connector.write, model.value);
    if (present) for (const [role, address] of Object.entries(addresses)) address.value = present[role] ?? "";
    if (browser) browser.draw();
  }
  forms.following([model], fit);

  function review() {
    const outputs = Object.fromEntries(
      Object.entries(addresses).map(([role, { value }]) => [role, value.trim() || null]),
    );
    const present = entryOf(connector.write, model.value);
    const left = used(present)
      .map(([, address]) => address)
      .filter((address) => !Object.values(outputs).includes(address));
    const content = [
      affected(
        `From now on these addresses on ${connector.url} are overwritten, and the plant may act on them:`,
        targets(outputs),
      ),
      affected("These are no longer written:", left),
      warnings(connector, outputs),
      interruption(connector),
    ];
    forms.ask({ question: `Write ${model.value} to the plant?`, content, yes: "Start writing" }, async () => {
      await setEntries(context, "write", { [model.value]: outputs });
      toast(`${present ? "Replaced" : "Added"} the write-back of ${model.value}.`);
      go(`/connectors/${connector.name}/write`);
    });
  }

  const fields = Object.entries(ROLES).map(([role, [label]]) => field(label, addresses[role]));
  const parts = [h(".fields", field("Model", model)), browser && browser.element, h(".fields", fields)];
  const about = "Say which address gets what. Nothing is written before you have reviewed it.";
  return card({ title: "Write a model back", about }, forms.form(review, parts, h(".row", forms.submit("Review"))));
}

export async function writeBackTab(context) {
  const wantsForm = "model" in context.query || !Object.keys(context.connector.write).length;
  return [outputsCard(context), can("admin") && wantsForm && (await outputsForm(context))];
}
