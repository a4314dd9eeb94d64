// Rules about columns: those that are calculated, those that continue another, and their types.
import { h } from "../../../lib/dom.js";
import { count } from "../../../lib/format.js";
import { field, following, input, parseNumber, select, suggesting } from "../../../lib/forms.js";
import { setEntry, usersOf } from "../changes.js";
import { columnOptions, numberColumns } from "../tables.js";
import { columnField, ruleCard } from "./card.js";

const QUOTED_OR_WITH_COMMA = /"[^"]*"|'[^']*'|(?<![\p{L}\d_.])(\d[\d.]*,[\d.,]+)/gu;

const withPoints = (formula) =>
  formula.replace(QUOTED_OR_WITH_COMMA, (found, number) => (number ? parseNumber(number) : found));

const asTerm = (name) => (/^[a-z]\w{2,}$/i.test(name) ? name : JSON.stringify(name));

const ordinary = (dataset) =>
  dataset.columns.filter(
    ({ name, type }) => type !== "time" && name !== dataset.key_column && !Object.hasOwn(dataset.calculated, name),
  );

export function calculatedCard(context) {
  const { dataset } = context;

  function edit([known, text] = []) {
    const name = input({ value: known, required: true, readonly: Boolean(known) });
    const formula = input({ value: text, required: true, maxlength: 500, placeholder: "NO3 * flow / 1000" });
    const insert = select([["", "Choose one"], ...columnOptions(numberColumns(dataset))], "", { onchange: take });
    function take() {
      formula.setRangeText(asTerm(insert.value), formula.selectionStart, formula.selectionEnd, "end");
      insert.value = "";
      formula.focus();
    }
    async function save() {
      const column = name.value.trim();
      if (!known && dataset.columns.some((other) => other.name === column)) {
        throw new Error(`There is a column ${column} already. Choose another name.`);
      }
      const { rows, columns } = await setEntry(context, "calculated", column, withPoints(formula.value));
      const values = rows - columns.find((other) => other.name === column).missing;
      return `${known ? "Replaced" : "Added"} ${column}, which has ${count(values, "value")}.`;
    }
    const hint = "Columns, numbers, + - * / ** and brackets.";
    return { fields: [field("Name", name), field("Formula", formula, hint), field("Insert a column", insert)], save };
  }

  return ruleCard(context, {
    title: "Calculated columns",
    about: "Arithmetic on other columns, at the times when all of them have a value.",
    rules: Object.entries(dataset.calculated),
    columns: [
      ["Column", ([name]) => name],
      ["Formula", ([, text]) => h("code", text), "words"],
    ],
    adding: "Add a column",
    changing: "Change the formula",
    edit,
    removal: async ([name]) => ({
      question: `Remove the column ${name}?`,
      content: [
        "The columns that it comes from stay.",
        await usersOf(dataset.name, name, "These models need it, and will stop:"),
      ],
      work: () => setEntry(context, "calculated", name, null).then(() => `Removed the column ${name}.`),
    }),
  });
}

export function aliasesCard(context) {
  const { dataset } = context;

  function edit() {
    const [column, picker] = columnField("Old name, which stays", ordinary(dataset));
    const alias = input({ required: true });
    async function save() {
      if (alias.value === column.value) throw new Error("The new name must differ from the old.");
      await setEntry(context, "aliases", alias.value, column.value);
      return `${alias.value} now continues ${column.value}.`;
    }
    const names = ordinary(dataset).map(({ name }) => name);
    const hint = "Its values, past and coming, are shown and used under the old name.";
    return { fields: [picker, field("New name", suggesting(alias, names), hint)], save };
  }

  return ruleCard(context, {
    title: "Renamed tags",
    about: "An alias lets a tag's new name continue its old column, so that its models go on.",
    rules: Object.entries(dataset.aliases),
    columns: [
      ["New name", ([alias]) => alias],
      ["Continues", ([, column]) => column],
    ],
    adding: "Add an alias",
    edit,
    removal: ([alias, column]) => ({
      question: `Part ${alias} from ${column}?`,
      work: () => setEntry(context, "aliases", alias, null).then(() => `${alias} no longer continues ${column}.`),
    }),
  });
}

export function typesCard(context) {
  const { dataset } = context;

  function edit() {
    const [column, picker] = columnField("Column", ordinary(dataset));
    const type = select(Object.entries({ number: "Numbers", text: "Text" }));
    following([column], () => {
      type.value = numberColumns(dataset).some(({ name }) => name === column.value) ? "text" : "number";
    });
    const save = () =>
      setEntry(context, "types", column.value, type.value).then(() => `${column.value} is now read as ${type.value}.`);
    return { fields: [picker, field("Read it as", type, "A model that uses it must then be tuned again.")], save };
  }

  return ruleCard(context, {
    title: "Types of columns",
    about: "For labels that look like numbers, and numbers that were taken for text. Nothing stored is lost.",
    rules: Object.entries(dataset.types),
    columns: [
      ["Column", ([name]) => name],
      ["Read as", ([, type]) => type],
    ],
    adding: "Change a type",
    edit,
  });
}
