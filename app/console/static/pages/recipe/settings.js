// The fields of a recipe. Each starts from `base`, an earlier recipe, of which whatever has no field is kept.
import { h } from "../../lib/dom.js";
import { listed } from "../../lib/format.js";
import * as forms from "../../lib/forms.js";
import { term } from "../../lib/wording/plain.js";
import { DESIGN_FIELDS, designName, designOf } from "./designs.js";

const { durationInput, field, following, numberIn, numberInput, offer, select } = forms;
const AS_BEFORE = "as before";
const DEFAULT_STEPS = 12;

export const TASKS = {
  sensor: ["Soft sensor", "Estimates a late or rare measurement from inputs that arrive over time."],
  forecast: ["Forecast", "Predicts the target's own future."],
  table: ["Table model", "Predicts each row from its own cells."],
};

const METRICS = {
  rmse: "Squared (RMSE)",
  mae: "Absolute (MAE)",
  mape: "In percent (MAPE)",
  mbe: "Bias (MBE)",
};

/** The settings that only a program can make, with their words. */
const WITHOUT_FIELD = {
  signs: "signs",
  seed: "seed",
  tolerance: "tolerance",
  dynamics: "dead times",
  input_delays: "delays of inputs",
  sample_offset_seconds: "offset of samples",
  max_lag_seconds: "longest lag",
  adaptation: "way of adapting",
  events: "special days",
  window: "window",
};

const isSet = (value) => (value?.constructor === Object ? Object.keys(value).length > 0 : Boolean(value));

export function keptSettings(base) {
  const kept = Object.keys(WITHOUT_FIELD).filter((name) => isSet(base[name] ?? base.task?.[name]));
  return (
    kept.length > 0 && h("p.muted", `Also kept as before: the ${listed(kept.map((name) => WITHOUT_FIELD[name]))}.`)
  );
}

/** The kind of model, with its `main` fields and `more`. */
export function taskFields(kinds, first, base) {
  const task = base.task ?? {};
  const options = kinds.map((name) => [name, TASKS[name][0]]);
  const [kind, meaning] = [select(options, task.kind ?? first), h("span")];
  const steps = numberInput({ min: 1, step: 1, required: true, value: task.steps ?? DEFAULT_STEPS });
  const holidays = forms.input({ placeholder: "None", value: task.holidays });
  const delay = durationInput(task.label_delay_seconds, "Usual gap");
  const horizon = durationInput(task.horizon_seconds || null, "0");
  const window = durationInput(task.sample_window_seconds, "Automatic");
  const period = durationInput(task.period_seconds, "Usual gap");
  const only = {
    sensor: [
      field(term("label_delay_seconds"), delay, "From taking a sample to having its result."),
      field(term("horizon_seconds"), horizon, "Predict this far past the newest inputs."),
      field("Composite sample over", window, "0 for grab samples."),
    ],
    forecast: [
      field(term("steps"), steps, "How far it can be asked to forecast."),
      field(term("period_seconds"), period, "Rows in one period are averaged."),
      field("Holidays", holidays, "A country or region, such as US or DE-BY."),
    ],
  };
  following([kind], () => {
    meaning.textContent = TASKS[kind.value][1];
    for (const [name, fields] of Object.entries(only)) offer(name === kind.value, ...fields);
  });
  const own = {
    sensor: () => ({
      label_delay_seconds: delay.seconds(),
      horizon_seconds: horizon.seconds(),
      sample_window_seconds: window.seconds(),
    }),
    forecast: () => ({ steps: numberIn(steps), period_seconds: period.seconds(), holidays: holidays.value || null }),
  };
  return {
    kind,
    main: [field("Kind of model", kind, meaning), Object.values(only).map((fields) => fields[0])],
    more: Object.values(only).map((fields) => fields.slice(1)),
    read: () => ({ ...(task.kind === kind.value && task), kind: kind.value, ...own[kind.value]?.() }),
  };
}

/** The designs to pick from, as [key, title], with the earlier recipe's first. `designFor(key)` gives one. */
export function designChoices({ designs, presets }, base) {
  const earlier = base.method && [AS_BEFORE, `As before: ${designName(base, presets)}`];
  return {
    options: [earlier, ...Object.entries(designs).map(([key, { title }]) => [key, title])].filter(Boolean),
    designFor: (key) => (key === AS_BEFORE ? designOf(base) : designs[key].design),
  };
}

export function designFields(offered, base) {
  const { options, designFor } = designChoices(offered, base);
  const method = select(options);
  const optimizer = select([["", "The method's own"], ...offered.optimizers], base.optimizer);
  method.addEventListener("input", () => (optimizer.value = (method.value === AS_BEFORE && base.optimizer) || ""));
  return {
    more: [field("Method", method), field("Optimizer", optimizer)],
    read: () => ({ ...designFor(method.value), optimizer: optimizer.value || undefined }),
  };
}

export function scoringFields({ metrics }, base) {
  const options = metrics.map((name) => [name, METRICS[name] ?? name]);
  const metric = select(options, base.metric);
  const share = numberInput({
    min: 1,
    max: 90,
    placeholder: "20",
    value: base.test_fraction && 100 * base.test_fraction,
  });
  const budget = durationInput(base.budget_seconds, "5", 60);
  return {
    more: [
      field("Error to minimise", metric),
      field(`${term("test_fraction")} (%)`, share),
      field(term("budget_seconds"), budget, "It then ends with its best so far."),
    ],
    read: () => ({
      metric: metric.value,
      test_fraction: numberIn(share) && numberIn(share) / 100,
      budget_seconds: budget.seconds(),
    }),
  };
}

export function promoteField(first) {
  const control = select(Object.entries({ if_better: "If it is better", always: "Always", never: "Never" }), first);
  return { more: field("Replace the live version", control), read: () => ({ promote: control.value }) };
}

/** `base` under the fields' `own` values. Settings of inputs that are no longer used go with them. */
export function merged(base, own) {
  const replaced = [...DESIGN_FIELDS, "compare", "repeats"];
  const recipe = { ...Object.fromEntries(Object.entries(base).filter(([name]) => !replaced.includes(name))), ...own };
  const used = (byInput) =>
    byInput && Object.fromEntries(Object.entries(byInput).filter(([name]) => recipe.features?.includes(name) ?? true));
  const task = { ...recipe.task, dynamics: used(recipe.task.dynamics), input_delays: used(recipe.task.input_delays) };
  return { ...recipe, task, signs: task.kind === "forecast" ? undefined : used(recipe.signs) };
}

export const moreSettings = (...parts) =>
  h(
    "details",
    h("summary", "More settings"),
    h(
      ".fields",
      parts.map((part) => part?.more),
    ),
  );
