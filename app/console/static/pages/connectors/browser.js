// Walks through the folders of an OPC UA server.
import { get } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { button, input } from "../../lib/forms.js";
import { problem, table } from "../../lib/parts.js";
import { isAbandoned, newestOnly } from "../../lib/visit.js";
import { shownValue } from "./state.js";

const PAGE = 500;

// A PLC shows a structure as a variable with no plain value, whose members lie inside it.
const opens = (node) => node.kind === "folder" || node.value === null;
// Every server has these, and they hold nothing of the plant.
const isStandard = (node) => node.address.startsWith("i=");

/**
 * `choice(node, folder)` gives the control beside a variable, and `tools(nodes, folder)` those for all that are listed.
 * Only the variables that it `offers` are listed.
 * Each look takes one of the server's few sessions, so the values are read only when someone asks.
 */
export function serverBrowser(path, { title, choice, tools, offers = () => true }) {
  const [trail, body, bulk] = [h("nav.trail", { "aria-label": "Folders" }), h(".stack"), h(".row")];
  const search = input({
    type: "search",
    placeholder: "Search this folder",
    "aria-label": "Search this folder",
    oninput: draw,
  });
  const read = newestOnly((address, offset) => get(`${path}/browse`, { address, offset, limit: PAGE }));
  let [folders, nodes, next] = [[{ name: "Top" }], null, null];

  async function open(wanted, offset) {
    body.ariaBusy = "true";
    try {
      const page = await read(wanted.at(-1).address, offset);
      if (wanted.at(-1) !== folders.at(-1)) search.value = "";
      [folders, nodes, next] = [wanted, [...(offset ? nodes : []), ...page.items], page.next];
      draw();
    } catch (error) {
      if (isAbandoned(error)) return;
      fill(body, problem(error));
    }
    body.ariaBusy = null;
  }

  function draw() {
    if (!nodes) return;
    const folder = folders.at(-1);
    const fits = ({ name, address }) => `${name} ${address}`.toLowerCase().includes(search.value.toLowerCase());
    const found = nodes.filter((node) => fits(node) && (opens(node) || offers(node)));
    found.sort((one, other) => isStandard(one) - isStandard(other));
    const variables = found.filter((node) => node.kind === "variable" && offers(node));
    const opener = (node) => h("button.folder", { type: "button", onclick: () => open([...folders, node]) }, node.name);
    const columns = [
      [title, (node) => node.kind === "variable" && offers(node) && choice(node, folder), "narrow"],
      ["Name", (node) => (opens(node) ? opener(node) : node.name), "words"],
      ["Value when listed", (node) => node.kind === "variable" && shownValue(node.value), "number"],
      ["Node id", (node) => h("span.muted", node.address), "optional"],
    ];
    const step = (each, depth) =>
      h("button.quiet", { type: "button", onclick: () => open(folders.slice(0, depth + 1)) }, each.name);
    fill(trail, folders.map(step));
    fill(bulk, variables.length > 1 && tools?.(variables, folder));
    fill(
      body,
      found.length ? table("Server's tags", columns, found) : h("p.muted", "There is nothing to choose here."),
      next &&
        h(
          ".row",
          button("List more", () => open(folders, next)),
        ),
    );
  }

  fill(body, h("p.muted", "Asking the server…"));
  open(folders);
  const again = h("button", { type: "button", onclick: () => open(folders) }, "Read again");
  return { element: h(".stack.browser", h(".spread", trail, h(".row", bulk, search, again)), body), draw };
}
