// Walks through the folders of an OPC UA server.
import { get } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { button, input } from "../../lib/forms.js";
import { problem, table } from "../../lib/parts.js";
import { isAbandoned, newestOnly } from "../../lib/visit.js";
import { shownValue } from "./state.js";

const PAGE = 500;

/**
 * `choice(node, folder)` gives the control beside a variable, and `tools(nodes, folder)` those for all that are listed.
 * Each look takes one of the server's few sessions, so the values are read only when someone asks.
 */
export function serverBrowser(path, { title, choice, tools }) {
  const [trail, body, bulk] = [h("nav.trail", { "aria-label": "Folders" }), h(".stack"), h(".row")];
  const search = input({
    type: "search",
    placeholder: "Search this folder",
    "aria-label": "Search this folder",
    oninput: draw,
  });
  const read = newestOnly((address, offset) => get(`${path}/browse`, { address, offset, limit: PAGE }));
  let [folders, nodes, next] = [[{ name: "Server" }], [], null];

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
    const folder = folders.at(-1);
    const found = nodes.filter(({ name, address }) =>
      `${name} ${address}`.toLowerCase().includes(search.value.toLowerCase()),
    );
    const variables = found.filter(({ kind }) => kind === "variable");
    // A PLC shows a structure as a variable with no plain value, whose members lie inside it.
    const opens = (node) => node.kind === "folder" || node.value === null;
    const opener = (node) => h("button.folder", { type: "button", onclick: () => open([...folders, node]) }, node.name);
    const columns = [
      [title, (node) => node.kind === "variable" && choice(node, folder), "narrow"],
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
      found.length ? table("Server's tags", columns, found) : h("p.muted", "There is nothing here."),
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
