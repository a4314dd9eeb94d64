// Rules with a date: when an instrument changed its unit, and when it was replaced.
import { same } from "../../../lib/api.js";
import { h } from "../../../lib/dom.js";
import { NONE, exact, withUnit } from "../../../lib/format.js";
import { field, following, input, instantInput, numberIn, numberInput, thisMinute } from "../../../lib/forms.js";
import { editList } from "../changes.js";
import { measuredColumns, unitOf } from "../tables.js";
import { columnField, ruleCard } from "./card.js";

const EXAMPLE = 100;

const flat = (byColumn) => Object.entries(byColumn).flatMap(([name, items]) => items.map((item) => [name, item]));
const without = (gone) => (items) => items.filter((item) => !same(item, gone));
const isAt = (time, other) => Date.parse(time) === Date.parse(other);

export function conversionsCard(context) {
  const { dataset, clock } = context;
  const arithmetic = ({ scale, offset }) =>
    `× ${exact(scale)}${offset ? ` ${offset < 0 ? "−" : "+"} ${exact(Math.abs(offset))}` : ""}`;

  function edit() {
    const [column, picker] = columnField("Column", measuredColumns(dataset));
    const [start, unit, example] = [instantInput(clock, thisMinute()), input(), h("p.muted")];
    const [scale, offset] = [numberInput({ value: 1, required: true }), numberInput({ value: 0, required: true })];
    following([column, unit, scale, offset], () => {
      const value = scale.validity.valid && offset.validity.valid && EXAMPLE * numberIn(scale) + numberIn(offset);
      const [sent, meant] = [withUnit(EXAMPLE, unit.value), withUnit(exact(value), unitOf(dataset, column.value))];
      example.textContent = value === false ? "" : `A reading of ${sent} will count as ${meant}.`;
    });
    async function save() {
      const step = {
        start: start.instant(),
        scale: numberIn(scale),
        offset: numberIn(offset),
        unit: unit.value || null,
      };
      if (!step.scale) throw new Error("Multiplying by 0 would lose every reading.");
      await editList(context, "conversions", column.value, (steps) => {
        if (!steps.some((other) => isAt(other.start, step.start))) return [...steps, step];
        throw new Error(`${column.value} has a conversion from that time already. Remove it first.`);
      });
      return `Added: from ${clock.show(step.start)} on, ${column.value} is converted by ${arithmetic(step)}.`;
    }
    const numbers = h(".pair", field("Multiply by", scale), field("Then add", offset));
    const newUnit = field("New unit (optional)", unit, "As files state it from then on.");
    return { fields: [picker, field("From", start, start.hint), numbers, newUnit, example], save };
  }

  return ruleCard(context, {
    title: "Unit conversions",
    about: "From a date on, a tag's readings are turned back into its column's unit.",
    rules: flat(dataset.conversions),
    columns: [
      ["Column", ([name]) => name],
      ["From", ([, step]) => clock.show(step.start)],
      ["Sent in", ([, step]) => step.unit ?? NONE],
      ["Converted", ([, step]) => arithmetic(step)],
    ],
    adding: "Add a conversion",
    edit,
    removal: ([name, step]) => ({
      question: `Stop converting ${name} from ${clock.show(step.start)} on?`,
      work: () => editList(context, "conversions", name, without(step)).then(() => `Removed a conversion of ${name}.`),
    }),
  });
}

export function resetsCard(context) {
  const { dataset, clock } = context;

  function edit() {
    const [column, picker] = columnField("Column", measuredColumns(dataset));
    const time = instantInput(clock, thisMinute());
    async function save() {
      const added = (times) => [...times.filter((other) => !isAt(other, time.instant())), time.instant()];
      await editList(context, "resets", column.value, added);
      return `Added a reset of ${column.value} at ${clock.show(time.instant())}.`;
    }
    return { fields: [picker, field("Replaced at", time, time.hint)], save };
  }

  return ruleCard(context, {
    title: "Replaced probes",
    about: "After a reset, models learn that probe's level anew, and are uncertain until they have.",
    rules: flat(dataset.resets),
    columns: [
      ["Column", ([name]) => name],
      ["Replaced at", ([, time]) => clock.show(time)],
    ],
    adding: "Add a reset",
    edit,
    removal: ([name, time]) => ({
      question: `Remove the reset of ${name} at ${clock.show(time)}?`,
      work: () => editList(context, "resets", name, without(time)).then(() => `Removed a reset of ${name}.`),
    }),
  });
}
