// Labelled fields for text, names and choices.
import { h } from "../dom.js";

const MANY_CHOICES = 16;
let fields = 0;

export function field(label, control, hint) {
  const id = `field-${++fields}`;
  const first = control.querySelector("input") ?? control;
  first.id = id;
  if (hint) first.setAttribute("aria-describedby", `${id}-hint`);
  return h(".field", h("label", { for: id }, label), control, hint && h("small", { id: `${id}-hint` }, hint));
}

export const input = (attributes) => h("input", { autocomplete: "off", ...attributes });

/** Holds the form back while `read` throws, and shows its message at the control. */
export function checkedBy(read, control) {
  function judge() {
    try {
      read(control);
      control.setCustomValidity("");
    } catch (error) {
      control.setCustomValidity(error.message);
    }
  }
  control.addEventListener("input", judge);
  return control;
}

export const NAME_HINT = "Letters, digits, dots, dashes and underscores.";

export const nameInput = (value) =>
  input({ value, required: true, pattern: "[A-Za-z0-9][A-Za-z0-9._\\-]{0,63}", title: NAME_HINT });

/** A valid name like `text` that is not among those `taken`. */
export function freeName(text, taken) {
  const name =
    text
      .normalize("NFKD")
      .replace(/\p{M}/gu, "")
      .match(/[a-z0-9][\w.]*/gi)
      ?.join("-")
      .slice(0, 60) ?? "data";
  let candidate = name;
  for (let copy = 2; taken.some((other) => other.name === candidate); copy++) candidate = `${name}-${copy}`;
  return candidate;
}

/** A field for the name of a new thing. It starts like `text`, and refuses the names of those `taken`. */
export function newNameInput(text, taken) {
  function check({ value }) {
    if (taken.some((other) => other.name === value)) throw new Error("This name is taken. Choose another.");
  }
  return checkedBy(check, nameInput(freeName(text, taken)));
}

const pairsOf = (options) => options.filter(Boolean).map((each) => (Array.isArray(each) ? each : [each, each]));

/** Each option is a value, or [value, text]. */
export function select(options, chosen, attributes = {}) {
  const option = ([value, text]) => h("option", { value, selected: value === chosen }, text);
  return h("select", attributes, pairsOf(options).map(option));
}

export const checkbox = (checked, value) => h("input", { type: "checkbox", checked, value });

export const check = (box, label) => h("label.check", box, label);

/** Boxes to tick, with `ticked()` to read them. The options are as for `select`. A long list can be searched. */
export function choices(legend, options, chosen) {
  const labels = pairsOf(options).map(([value, text]) => check(checkbox(chosen.includes(value), value), text));
  const search = input({ type: "search", placeholder: "Search", "aria-label": "Search the list", oninput: narrow });
  search.addEventListener("keydown", (event) => event.key === "Enter" && event.preventDefault());
  for (const type of ["input", "change"]) search.addEventListener(type, (event) => event.stopPropagation());

  function narrow() {
    for (const label of labels) label.hidden = !label.textContent.toLowerCase().includes(search.value.toLowerCase());
  }

  function tickShown(checked) {
    for (const label of labels) if (!label.hidden) label.control.checked = checked;
    for (const type of ["input", "change"]) element.dispatchEvent(new Event(type, { bubbles: true }));
  }

  const tick = (text, checked) => h("button", { type: "button", onclick: () => tickShown(checked) }, text);
  const tools = labels.length > MANY_CHOICES && h(".pair.narrowing", search, tick("All", true), tick("None", false));
  const element = h("fieldset", h("legend", legend), tools, h(".choices", labels));
  const ticked = () => labels.flatMap(({ control }) => (control.checked ? [control.value] : []));
  return Object.assign(element, { ticked });
}

/** An input that also offers `suggestions`. */
export function suggesting(control, suggestions) {
  const options = suggestions.map((value) => h("option", { value }));
  const list = h("datalist", { id: `list-${++fields}` }, options);
  control.setAttribute("list", list.id);
  return h("", control, list);
}

/** Runs `show` now, and whenever one of `controls` changes. */
export function following(controls, show) {
  for (const control of controls) control.addEventListener("input", show);
  show();
}

/** Shows `parts` or hides them. A hidden field is switched off, so that it cannot hold its form back. */
export function offer(shown, ...parts) {
  for (const part of parts) {
    part.hidden = !shown;
    for (const control of part.querySelectorAll("input, select")) control.disabled = !shown;
  }
}
