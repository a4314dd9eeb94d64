import { all, queryText } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { NONE, count, number } from "../../lib/format.js";
import { live } from "../../lib/live.js";
import { badge, empty, heading, link, notice, table } from "../../lib/parts.js";
import { can } from "../../lib/session.js";
import { connectPage } from "./connect.js";
import { PROTOCOLS } from "./protocols.js";
import { faults, stateBadge } from "./state.js";

/** With `dataset` or `model`, someone has come to feed that dataset or to write that model back. */
export async function connectorsPage({ dataset, model }) {
  const errand = (dataset || model) && can("admin") && { dataset, model };
  if (errand && !(await all("v1/connectors")).length) return connectPage(errand);
  const tab = errand ? `/${model ? "write" : "add"}${queryText(errand)}` : "";
  const columns = [
    ["Name", ({ name }) => link(`/connectors/${name}${tab}`, h("strong", name))],
    [
      "State",
      (each) => h("span", stateBadge(each), " ", faults(each) > 0 && badge("uncertain", count(faults(each), "fault"))),
    ],
    ["Protocol", ({ kind }) => PROTOCOLS[kind].title],
    ["Address", ({ url }) => url],
    ["Feeds", (each) => (each.dataset ? link(`/datasets/${each.dataset}`, each.dataset) : NONE)],
    ["Tags", ({ read }) => number(Object.keys(read).length), "number"],
    ["Writes back", ({ write }) => (Object.keys(write).length ? count(Object.keys(write).length, "model") : "Nothing")],
  ];

  async function list() {
    const connectors = await all("v1/connectors");
    if (connectors.length) return h("section.card", table("Connectors", columns, connectors, ".records"));
    return empty(
      "Nothing is connected yet",
      "A connector reads the plant's tags by OPC UA, MQTT or Modbus, and can write estimates back.",
    );
  }

  const purpose = model ? `writes ${model} back` : `feeds ${dataset}`;
  return [
    heading(
      "Connectors",
      null,
      can("admin") && link(`/connect${queryText(errand || {})}`, "Add a connector", ".button.primary"),
    ),
    errand && notice("info", `Choose the connector that ${purpose}, or add one.`),
    live(2, list),
  ];
}
