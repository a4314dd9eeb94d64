import { queryText } from "../../../lib/api.js";
import { h } from "../../../lib/dom.js";
import { titled } from "../../../lib/format.js";
import * as forms from "../../../lib/forms.js";
import { watched } from "../../../lib/live.js";
import { card } from "../../../lib/parts.js";
import { go, isAbandoned } from "../../../lib/visit.js";
import { mayWrite } from "../changes.js";
import { columnOptions, measuredColumns, unitOf } from "../tables.js";
import { actionsOn } from "./actions.js";
import { resultLists } from "./lists.js";
import { resultsOf } from "./results.js";

const { field } = forms;
const NEW_COLUMN = "";
const REFRESH_SECONDS = 3;

/** `enter(result)` resolves to whether it was stored. */
function entryForm({ dataset, clock }, enter, unit, ...first) {
  // Of a dataset with no zone, nobody knows what its clock shows now.
  const time = forms.instantInput(clock, !dataset.utc_assumed && forms.thisMinute());
  const value = forms.numberInput({ required: true });
  const zone = dataset.utc_assumed ? "As its files write times. The dataset has no time zone." : time.hint;
  const fields = h(".fields", first, field("Sampled at", time, zone), field("Value", value, unit && `In ${unit}`));
  const element = forms.form(save, fields, h(".row", forms.submit("Save result")));
  let isTyped = dataset.utc_assumed;
  time.addEventListener("input", () => (isTyped = true));

  async function save() {
    if (!(await enter({ time: time.instant(), value: forms.numberIn(value) }))) return;
    value.value = "";
    element.removeAttribute("data-edited");
  }

  /** On a page that stays open all day, the time that is offered must not grow old. */
  const keepTime = () => isTyped || element.matches(":focus-within, [aria-busy]") || time.set(forms.thisMinute());
  const about = "Sensors learn from it at once. Date it by when the sample was taken.";
  return Object.assign(card({ title: "Enter a result", about }, element), { keepTime });
}

function firstResult(context, picker, show) {
  const [name, unit] = [forms.input({ required: true }), forms.input()];
  function enter(result) {
    const [column, stated] = [name.value.trim(), unit.value.trim() || undefined];
    return actionsOn(context, resultsOf(context, column, stated), stated, () => show(column)).enter(result);
  }
  return entryForm(context, enter, null, picker, field("Name of the new column", name), field("Unit (optional)", unit));
}

export async function labTab(context) {
  const { dataset, clock, query } = context;
  const measured = measuredColumns(dataset);
  const sparsest = measured.toSorted((one, other) => one.missing - other.missing).at(-1);
  const show = (column) => go(`/datasets/${dataset.name}/lab${queryText({ column })}`);
  const options = [...columnOptions(measured), mayWrite(dataset) && [NEW_COLUMN, "A new column"]];
  const chooser = forms.select(options, query.column ?? sparsest?.name, { onchange: () => show(chooser.value) });
  const [column, picker] = [chooser.value, field("Column", chooser)];
  if (column === NEW_COLUMN) return firstResult(context, picker, show);

  const [results, unit] = [resultsOf(context, column), unitOf(dataset, column)];
  const actions = actionsOn(context, results, unit, refresh);
  const until = forms.instantInput(clock, null, { required: false, onchange: refresh });
  const [shown, withdrawn, record] = resultLists(context, results, titled(column, unit), actions, until);
  const entry = mayWrite(dataset) && entryForm(context, actions.enter, unit, picker);
  shown.firstChild.after(h(".inline", !entry && picker, field("Sampled before (optional)", until)));

  async function refresh() {
    if (entry) entry.keepTime();
    const overtaken = (error) => isAbandoned(error) || Promise.reject(error);
    await Promise.all([shown, withdrawn, record].map((list) => list.refresh().catch(overtaken)));
  }

  await refresh();
  return [entry, watched(REFRESH_SECONDS, refresh, h(".stack", h(".halves.tops", shown, withdrawn), record))];
}
