import { get, post } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { duration, number, titled, withUnit } from "../../lib/format.js";
import { button, field, form, input, numberIn, numberInput, submit } from "../../lib/forms.js";
import { card, table } from "../../lib/parts.js";
import { figuresOf } from "../dataset/figures.js";
import { numberColumns, unitOf } from "../dataset/tables.js";
import { doubtList } from "./doubts.js";
import { byEffect, effects } from "./effects.js";
import { reading, writerFor } from "./reading.js";

const MOST_STEPS = 60;

/** Real inputs to start from: a sensor's newest, or else the dataset's first row. */
export async function exampleRow({ model, version, dataset }) {
  const { features } = version.recipe;
  const path = `v1/datasets/${version.dataset}`;
  const [first] = dataset ? (await get(`${path}/rows`, { limit: 1 })).rows : [];
  const numbers = dataset ? numberColumns(dataset).filter(({ name }) => features.includes(name)) : [];
  const row = new Map(features.map((name) => [name, first?.[name] ?? null]));
  for (const { name, mean } of numbers) row.set(name, row.get(name) ?? mean);
  if (model.task === "sensor") {
    const trends = await figuresOf(
      path,
      "trends",
      numbers.map(({ name }) => name),
      { buckets: 1 },
    );
    for (const { column, values } of trends) row.set(column, values.at(-1) ?? null);
  }
  const short = (value) => (typeof value === "number" ? Number(value.toPrecision(5)) : value);
  return Object.fromEntries([...row].map(([name, value]) => [name, short(value)]));
}

/** How long a sensor takes to feel a change in all its inputs. */
function settlingSeconds({ dynamics, input_period_seconds: period, sample_window_seconds: window }) {
  const lags = Object.values(dynamics).map((lag) => lag.dead_time_seconds + 3 * lag.filter_seconds);
  return Math.max(0, ...lags) + window + period;
}

/** A sensor answers to its inputs' past, so the row is held from its newest inputs on until it has settled. */
async function held(row, { version: { sensor }, dataset, path, which }) {
  const [now] = (await get(`${path}/current`, which)).predictions;
  const [start, seconds] = [Date.parse(now.origin ?? now.time), settlingSeconds(sensor)];
  const steps = Math.min(MOST_STEPS, Math.ceil(seconds / sensor.input_period_seconds));
  return Array.from({ length: steps }, (_, step) => {
    const time = new Date(start + (1000 * seconds * (step + 1)) / steps).toISOString();
    return { ...row, [dataset.time_column]: time };
  });
}

function contributions(prediction, unit) {
  const usual = withUnit(writerFor(prediction)(prediction.base), unit);
  return [
    h("small", `From ${usual} with usual inputs:`),
    effects("Contributions", byEffect(prediction.contributions), unit),
  ];
}

/** A control loop can make an input look like the cause of what it cures. */
function associationNote({ features, signs }) {
  const declared = Object.keys(signs);
  const except = declared.length > 0 ? ` Only ${declared.join(", ")} must act in a declared direction.` : "";
  const note = `This shows what went with such inputs in the past, not what changing them would cause.${except}`;
  return declared.length < features.length && h("small", note);
}

function similarCases(cases, { model, dataset, clock, quantity }) {
  const cell = (value) => (typeof value === "string" ? value : number(value));
  const inputs = Object.keys(cases[0].row).filter((name) => name !== model.target);
  const columns = [
    cases[0].time && ["Time", ({ time }) => clock.show(time)],
    [quantity, ({ row }) => h("strong", cell(row[model.target])), "number"],
    ...inputs.map((name) => [titled(name, unitOf(dataset, name)), ({ row }) => cell(row[name]), "number"]),
  ];
  const about = "What was measured when the inputs were most like these, nearest first.";
  return card({ title: "Similar past cases", about }, table("Similar past cases", columns, cases));
}

export async function whatIfTab(subject) {
  const { version, dataset, path, which, unit } = subject;
  const example = await exampleRow(subject);
  const controls = Object.entries(example).map(([name, value]) => {
    const column = dataset?.columns.find((column) => column.name === name);
    const isNumber = column?.type === "number";
    const control = (isNumber ? numberInput : input)({ value });
    const read = () => (isNumber ? numberIn(control) : control.value || undefined) ?? null;
    const seen = column?.min != null && `Seen: ${number(column.min)} to ${number(column.max)}`;
    return { name, read, element: field(titled(name, column?.unit), control, seen) };
  });
  const [answer, similar] = [h(".stack", { role: "status" }), h(".stack")];

  async function predict() {
    const row = Object.fromEntries(controls.map(({ name, read }) => [name, read()]));
    const rows = version.sensor ? await held(row, subject) : [row];
    const query = { ...which, explain: true, what_if: true };
    const found = await post(`${path}/predict`, { rows }, query);
    const prediction = found.predictions.at(-1);
    const wait = version.sensor && duration(settlingSeconds(version.sensor));
    fill(
      answer,
      reading(prediction, found, unit),
      h(
        "small",
        wait && `After these inputs have held for ${wait}, with no lab result meanwhile · `,
        `version ${found.version}`,
      ),
      doubtList(prediction, subject, false),
      prediction.contributions && contributions(prediction, unit),
      associationNote(version.recipe),
    );
    fill(similar, prediction.similar?.length > 0 && similarCases(prediction.similar, subject));
  }

  function reset() {
    inputs.reset();
    return predict();
  }

  const fields = h(
    ".fields",
    controls.map(({ element }) => element),
  );
  const inputs = form(predict, fields, h(".row", submit("Predict"), button("Reset", reset)));
  await predict();
  const about = `They start at ${version.sensor ? "the newest values" : "a row of the dataset"}. Nothing is stored.`;
  return [
    h(".halves", card({ title: "Inputs", about }, inputs), card({ title: subject.model.target }, answer)),
    similar,
  ];
}
