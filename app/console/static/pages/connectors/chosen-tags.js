// The tags that someone has chosen and not yet added, and the column that each of them is to feed.
import { fill, h } from "../../lib/dom.js";
import { number } from "../../lib/format.js";
import { button, checkbox, input } from "../../lib/forms.js";
import { table } from "../../lib/parts.js";

const SPARSE_SHARE = 1 / 3;

const folded = (name) => name.toLowerCase().replace(/[^\p{L}\p{N}]/gu, "");

/** What becomes of a tag that is stored under this name in `dataset`. */
function fate(name, { rows, columns }) {
  const known = columns.find((column) => column.name === name);
  if (!known) return "A new column.";
  const range = known.min == null ? "" : `, which has been ${number(known.min)} to ${number(known.max)}`;
  const most = rows - Math.min(...columns.filter(({ type }) => type !== "time").map(({ missing }) => missing));
  const isSparse = rows - known.missing < SPARSE_SHARE * most;
  return [`Continues that column${range}.`, isSparse && h("strong", " It has few values. Is it a lab result?")];
}

/** `taken` are the columns that other tags feed. `dropped` is called when someone takes a tag off the list. */
export function chosenTags(taken, dropped) {
  const [tags, list, suggestions] = [new Map(), h(""), h("datalist", { id: "known-columns" })];
  let dataset = { columns: [] };

  /** The column of the same name, if it is free. Tags in different folders often share a name. */
  function nameFor(tag) {
    const others = [...tags.values()].filter((other) => other !== tag).map(({ column }) => column.value);
    const known = dataset.columns.find(({ name, type }) => type !== "time" && folded(name) === folded(tag.name));
    const names = [known?.name, tag.name, tag.folder && `${tag.folder} ${tag.name}`];
    return names.find((name) => name && !others.includes(name) && !taken.includes(name)) ?? tag.address;
  }

  const describe = (tag) => fill(tag.note, fate(tag.column.value.trim(), dataset));

  /** Takes tags of the form {address, name, folder}. */
  function add(...found) {
    for (const { address, name, folder } of found.filter(({ address }) => !tags.has(address))) {
      const tag = { address, name, folder, note: h("small"), isResult: checkbox(false) };
      tag.isResult.ariaLabel = `${name} is a lab result`;
      tag.column = input({
        required: true,
        value: nameFor(tag),
        list: suggestions.id,
        "aria-label": `Column for ${name}`,
      });
      tag.column.addEventListener("input", () => {
        tag.isNamed = true;
        describe(tag);
      });
      tags.set(address, tag);
    }
    show();
  }

  function drop(address) {
    tags.delete(address);
    show();
  }

  function show() {
    function dropButton({ address }) {
      return button("Drop", () => {
        drop(address);
        dropped();
      });
    }
    const columns = [
      ["Tag", ({ address }) => address, "words"],
      ["Column", ({ column }) => column],
      ["", describe, "words"],
      ["Lab result", ({ isResult }) => isResult],
      ["", (tag) => h(".row", dropButton(tag))],
    ];
    const none = h("p.muted", "None is chosen yet.");
    fill(list, tags.size ? table("Chosen tags", columns, [...tags.values()], ".records") : none, suggestions);
    list.toggleAttribute("data-edited", tags.size > 0);
  }

  /** Matches the tags with the columns of the dataset that they go to. */
  function aimAt(target) {
    dataset = target;
    const option = ({ name }) => h("option", { value: name });
    fill(suggestions, dataset.columns.map(option));
    for (const tag of tags.values()) if (!tag.isNamed) tag.column.value = nameFor(tag);
    show();
  }

  function read() {
    const plain = ({ address, column, isResult }) => ({
      address,
      column: column.value.trim(),
      isResult: isResult.checked,
    });
    const found = [...tags.values()].map(plain);
    if (!found.length) throw new Error("First choose a tag.");
    const twice = [...taken, ...found.map(({ column }) => column)].find(
      (name, at, names) => names.indexOf(name) !== at,
    );
    if (twice) throw new Error(`Two tags would feed the column ${twice}. Give each a column of its own.`);
    return found;
  }

  return { element: list, add, drop, aimAt, read, has: (address) => tags.has(address) };
}
