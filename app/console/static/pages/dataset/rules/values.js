// Rules about values: which are sound, and when the plant runs.
import { save } from "../../../lib/api.js";
import { exact, titled, withUnit } from "../../../lib/format.js";
import { field, numberIn, numberInput } from "../../../lib/forms.js";
import { entryOf, setEntry } from "../changes.js";
import { numberColumns, unitOf } from "../tables.js";
import { columnField, ruleCard } from "./card.js";

export function rangeInWords([low, high]) {
  if (low == null) return `at most ${exact(high)}`;
  return high == null ? `at least ${exact(low)}` : `${exact(low)} to ${exact(high)}`;
}

export function rangesCard(context) {
  const { dataset } = context;
  const free = numberColumns(dataset).filter(({ name }) => !entryOf(dataset.ranges, name));

  function edit([name, ends] = [null, []]) {
    const [column, picker] = columnField("Column", name ? dataset.columns.filter((each) => each.name === name) : free);
    const [low, high] = [0, 1].map((end) => numberInput({ value: ends[end], placeholder: "No bound" }));
    async function saveRange() {
      const range = [low, high].map((control) => numberIn(control) ?? null);
      if (range.every((end) => end === null)) throw new Error("Type the lowest sound value, the highest, or both.");
      if (!range.includes(null) && range[0] >= range[1]) throw new Error("The highest must be above the lowest.");
      await setEntry(context, "ranges", column.value, range);
      return `${name ? "Replaced" : "Added"} the range of ${column.value}: ${rangeInWords(range)}.`;
    }
    return { fields: [picker, field("Lowest sound value", low), field("Highest sound value", high)], save: saveRange };
  }

  return ruleCard(context, {
    title: "Sound ranges",
    about: "A value outside its range is a fault. A target's predictions stay inside it.",
    rules: Object.entries(dataset.ranges),
    columns: [
      ["Column", ([name]) => titled(name, unitOf(dataset, name))],
      ["Range", ([, ends]) => rangeInWords(ends)],
    ],
    adding: free.length > 0 && "Add a range",
    changing: "Change the range",
    edit,
    removal: ([name]) => ({
      question: `Remove the range of ${name}?`,
      work: () => setEntry(context, "ranges", name, null).then(() => `Removed the range of ${name}.`),
    }),
  });
}

export function runningCard(context) {
  const { dataset, path } = context;
  const inWords = ({ column, above }) => `${column} is above ${withUnit(exact(above), unitOf(dataset, column))}`;

  function edit(rule) {
    const [column, picker] = columnField("The plant runs while", numberColumns(dataset), rule?.column);
    const above = numberInput({ value: rule?.above, required: true });
    async function saveRule() {
      const running = { column: column.value, above: numberIn(above) };
      const { max } = dataset.columns.find(({ name }) => name === running.column);
      if (max != null && running.above >= max) {
        throw new Error(`${running.column} has never been above that, so the plant would always count as off.`);
      }
      await save(path, dataset, { running });
      return `The plant now counts as running while ${inWords(running)}.`;
    }
    return { fields: [picker, field("Is above", above, "At other times every estimate is bad.")], save: saveRule };
  }

  return ruleCard(context, {
    title: "Running state",
    about: "While the plant is off, models give no estimate and learn nothing.",
    rules: dataset.running ? [dataset.running] : [],
    columns: [["Runs while", inWords]],
    adding: !dataset.running && "Say when it runs",
    changing: "Say when it runs",
    edit,
    removal: () => ({
      question: "Take the plant to be always running?",
      work: () => save(path, dataset, { running: null }).then(() => "The plant now counts as always running."),
    }),
  });
}
