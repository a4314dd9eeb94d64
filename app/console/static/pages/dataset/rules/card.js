// Every kind of rule is shown and edited in the same way: as a list, with a dialog to add, change or remove one.
import { h } from "../../../lib/dom.js";
import { number } from "../../../lib/format.js";
import { ask, button, field, following, select } from "../../../lib/forms.js";
import { card, table, toast } from "../../../lib/parts.js";
import { showAgain } from "../../../lib/visit.js";
import { followers, mayChange } from "../changes.js";
import { columnOptions } from "../tables.js";

/** A field that picks one of `columns`, and says which values that has had. */
export function columnField(label, columns, chosen) {
  const [control, hint] = [select(columnOptions(columns), chosen, { required: true }), h("span")];
  following([control], () => {
    const { min, max } = columns.find(({ name }) => name === control.value) ?? {};
    hint.textContent = min == null ? "" : `So far it has been between ${number(min)} and ${number(max)}.`;
  });
  return [control, field(label, control, hint)];
}

/**
 * `rules` are a table's rows, under `columns`. `edit(rule)` gives {fields, save}, for a new one without `rule`.
 * `removal(rule)` gives {question, content, work}. `save` and `work` resolve to a sentence that says what they did.
 */
export function ruleCard(context, { title, about, rules, columns, adding, changing, edit, removal }) {
  const done = (work) => async () => {
    toast(await work());
    showAgain({ quietly: true });
  };

  async function open(question, rule) {
    const [{ fields, save }, reached] = [edit(rule), await followers(context)];
    ask({ question, content: [...fields, reached], yes: "Save", look: "" }, done(save));
  }

  async function remove(rule) {
    const { question, content, work } = await removal(rule);
    ask({ question, content: content ?? (await followers(context)), yes: "Remove" }, done(work));
  }

  const buttons = (rule) =>
    h(
      ".row",
      changing && button("Change", () => open(changing, rule)),
      removal && button("Remove", () => remove(rule)),
    );
  const editable = mayChange(context.dataset);
  const list = table(title, [...columns, editable && ["", buttons]], rules, ".records");
  const actions = editable && adding && button(adding, () => open(adding));
  return card({ title, about, actions }, rules.length ? list : h("p.muted", "None."));
}
