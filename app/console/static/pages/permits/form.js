// Adds, changes and removes a model's permits.
import { all, change, same } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import * as forms from "../../lib/forms.js";
import { toast } from "../../lib/parts.js";
import { can } from "../../lib/session.js";
import { showAgain } from "../../lib/visit.js";
import { refusal } from "../../lib/wording/refusals.js";
import { numberColumns } from "../dataset/tables.js";

const { affected, ask, button, carefulButton, field, input, numberIn, numberInput, select } = forms;

const STATISTICS = [
  ["mean", "Mean"],
  ["max", "Highest result"],
  ["min", "Lowest result"],
  ["percentile", "Percentile"],
  ["geometric_mean", "Geometric mean"],
  ["count", "Count of results outside the limits"],
  ["sum", "Sum of the results"],
  ["total", "Total: the mean times the days"],
];
const capitalised = (word) => [word, word[0].toUpperCase() + word.slice(1)];
const PERIODS = ["sample", "hour", "day", "week", "month", "quarter", "year"].map(capitalised);
const MEANS = [
  ["", "Each result"],
  ["hour", "Hourly means"],
  ["day", "Daily means"],
  ["week", "Weekly means"],
];
const monthName = new Intl.DateTimeFormat("en", { month: "short" }).format;
const MONTHS = Array.from({ length: 12 }, (_, month) => [String(month + 1), monthName(new Date(2000, month))]);

/** Sets one permit, unless someone else has changed that one since it was `seen`. Null removes it. */
async function setPermit({ path }, name, seen, permit) {
  await change(path, ({ permits }) => {
    const current = Object.hasOwn(permits, name) ? permits[name] : null;
    if (!seen && current) throw new Error(`There is already a permit “${name}”. Choose another name.`);
    if (!same(current, seen)) throw refusal({ code: "changed_meanwhile" });
    return { permits: { [name]: permit } };
  });
  toast(`The permit “${name}” is ${permit ? "saved" : "removed"}.`);
  showAgain();
}

function permitFields({ dataset, model }, permit) {
  const whole = (value, min) => numberInput({ value, min, step: 1 });
  const columns = numberColumns(dataset)
    .map(({ name }) => name)
    .filter((name) => name !== model.target);
  const words = {
    statistic: select(STATISTICS, permit.statistic),
    period: select(PERIODS, permit.period),
    averaged: select(MEANS, permit.averaged),
    flow: select([["", "None"], ...new Set([permit.flow, ...columns])], permit.flow),
    unit: input({ value: permit.unit, maxlength: 40 }),
    starts: input({ type: "date", value: permit.starts }),
  };
  const numbers = {
    limit: numberInput({ value: permit.limit, placeholder: "None" }),
    lower_limit: numberInput({ value: permit.lower_limit, placeholder: "None" }),
    percentile: numberInput({ value: permit.percentile ?? 95, min: 0, max: 100 }),
    allowed: whole(permit.allowed ?? 0, 0),
    rolling: whole(permit.rolling ?? 1, 1),
    ahead: whole(permit.ahead ?? 0, 0),
    factor: numberInput({ value: permit.factor ?? 1, min: 0 }),
  };
  const months = forms.choices("Only these months count (none ticked: all)", MONTHS, (permit.months ?? []).map(String));
  const onlyFor = {
    percentile: field("Which percentile", numbers.percentile),
    count: field("Results allowed outside", numbers.allowed),
  };

  function onchange() {
    for (const [statistic, own] of Object.entries(onlyFor)) forms.offer(words.statistic.value === statistic, own);
  }

  function read() {
    const given = [
      ...Object.entries(words).map(([name, control]) => [name, control.value.trim() || undefined]),
      ...Object.entries(numbers).map(([name, control]) => [name, control.disabled ? undefined : numberIn(control)]),
    ];
    return { ...Object.fromEntries(given), months: months.ticked().length ? months.ticked().map(Number) : undefined };
  }

  onchange();
  const main = [
    field("Figure", words.statistic),
    field("Over each", words.period),
    Object.values(onlyFor),
    field("Upper limit", numbers.limit),
    field("Lower limit", numbers.lower_limit),
  ];
  const more = h(
    ".fields",
    field("Periods in a rolling window", numbers.rolling, "12 months make a rolling year."),
    field("Look ahead, in periods", numbers.ahead, "At a rolling window that ends later."),
    field("Taken of", words.averaged),
    field("A period starts on", words.starts, "For a permit year from April, say."),
    field("Multiply by the flow", words.flow, "For a load."),
    field("Multiply by", numbers.factor, "0.024 turns mg/l × m³/h into kg/d."),
    field("Unit of the figure", words.unit),
  );
  const rest = h("details", h("summary", "Rolling windows, loads and seasons"), h(".stack", more, months));
  return { read, content: [h(".fields", { onchange }, main), rest] };
}

export function permitFormButton(subject, name) {
  function open() {
    const { permits, limit } = subject.model;
    const seen = name ? permits[name] : null;
    const { read, content } = permitFields(subject, seen ?? { statistic: "mean", period: "month", limit });
    const naming = forms.nameInput(
      forms.freeName(
        "permit",
        Object.keys(permits).map((name) => ({ name })),
      ),
    );
    const question = name ? `Change the permit ${name}` : `Add a permit on ${subject.quantity}`;
    ask({ question, content: [!name && field("Name", naming), ...content], yes: "Save permit", look: "" }, () =>
      setPermit(subject, name ?? naming.value, seen, read()),
    );
  }
  return name ? button("Change", open) : button("Add a permit", open, ".primary");
}

export function permitButtons(subject, name) {
  const { model, dataset } = subject;
  if (!can("admin") || !dataset || !Object.hasOwn(model.permits, name)) return null;

  async function consequence() {
    const alerts = (await all("v1/alerts", { model: model.name })).filter(({ permit }) => permit === name);
    return [
      "It is no longer watched, and reports leave it out.",
      affected(
        "These alerts stop:",
        alerts.map(({ name }) => name),
      ),
    ];
  }

  const erase = () => setPermit(subject, name, model.permits[name], null);
  return [permitFormButton(subject, name), carefulButton("Remove", `Remove the permit ${name}?`, consequence, erase)];
}
