// The form behind both tuning and comparing: what to predict, from what, and under which name.
import { all, get, post, queryText } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import * as forms from "../../lib/forms.js";
import { heading, link, notice } from "../../lib/parts.js";
import { go } from "../../lib/visit.js";
import { columnOptions, numberColumns } from "../dataset/tables.js";
import { noData } from "../datasets.js";
import { afterWarning, changesForCallers, liveVersion } from "./callers.js";
import { catalogue } from "./designs.js";
import { inputsChooser } from "./inputs.js";
import { TASKS, keptSettings, merged, moreSettings, scoringFields, taskFields } from "./settings.js";

const { field, select } = forms;

/** The job or the version whose settings the form starts from. With `design`, one of those that it compared. */
async function origin({ job, model, version, design }) {
  if (job) return get(`v1/jobs/${encodeURIComponent(job)}`).then((found) => withDesign(found, design));
  if (!model) return null;
  const name = encodeURIComponent(model);
  return version ? get(`v1/models/${name}/versions/${encodeURIComponent(version)}`) : liveVersion(name);
}

const withDesign = (job, place) => ({ ...job, recipe: { ...job.recipe, ...job.recipe.compare[place - 1] } });

const originNote = (earlier) =>
  notice(
    "info",
    "These are the settings of ",
    earlier.id
      ? link(`/jobs/${earlier.id}`, `an earlier job of ${earlier.model}`)
      : link(`/models/${earlier.model}?version=${earlier.version}`, `version ${earlier.version} of ${earlier.model}`),
    ".",
  );

/** A field that shows the page at `path` for another dataset. */
export function datasetField(datasets, dataset, path, query) {
  const onchange = () => go(`${path}${queryText({ ...query, dataset: source.value })}`);
  const names = datasets.map(({ name }) => name);
  const source = select(names, dataset.name, { onchange });
  return field("Dataset", source);
}

/**
 * `own(offered, base, earlier)` gives the page's own parts of the form, each with `read()` and `main` or `more`.
 * `naming` explains the model's name.
 */
export async function jobForm({ path, title, about, naming, action, actions }, query, own) {
  const found = await Promise.all([all("v1/datasets"), all("v1/models"), catalogue(), origin(query)]);
  const [datasets, models, offered, earlier] = found;
  if (!datasets.length) return [heading(title), noData()];
  const wanted = datasets.find(({ name }) => name === (query.dataset ?? earlier?.dataset)) ?? datasets[0];
  const [dataset, base] = [await get(`v1/datasets/${wanted.name}`), earlier?.recipe ?? {}];
  const numbers = numberColumns(dataset);
  const alone = numbers.length === 1;

  const targets = [(!alone || earlier) && ["", "Choose a column"], ...columnOptions(numbers)];
  const target = select(targets, base.target ?? query.target, { required: true });
  const task = taskFields(dataset.time_column ? Object.keys(TASKS) : ["table"], alone ? "forecast" : "sensor", base);
  const parts = [...own(offered, base, earlier), scoringFields(offered, base)];
  const [name, fate] = [forms.nameInput(earlier?.model), h("span")];
  const inputs = inputsChooser(dataset, async () => {
    const plain = { model: "any", dataset: dataset.name, target: target.value, task: task.read() };
    return (await post("v1/jobs/check", plain)).features;
  });
  let [isNamed, choosing] = [Boolean(earlier), null];

  const describe = () => fill(fate, naming(models.some((model) => model.name === name.value)));

  function fit() {
    const isSame = target.value === base.target && task.kind.value === base.task.kind;
    choosing = inputs.show(target.value ? [target.value] : [], task.kind.value, isSame ? base.features : undefined);
    // A model keeps its target and its kind, so another purpose needs another name.
    if (earlier && isSame) name.value = earlier.model;
    else if (target.value && (!isNamed || name.value === earlier?.model)) {
      name.value = forms.freeName(`${dataset.name}-${target.value}`, models);
    }
    describe();
  }

  async function start() {
    await choosing;
    const settings = Object.assign({ task: task.read(), features: inputs.read() }, ...parts.map((part) => part.read()));
    const request = { ...merged(base, settings), model: name.value, dataset: dataset.name, target: target.value };
    const [recipe, present] = await Promise.all([post("v1/jobs/check", request), all("v1/models")]);
    const mayReplace = request.promote !== "never" && present.some((model) => model.name === request.model);
    const changes = mayReplace ? changesForCallers(await liveVersion(request.model), { ...request, recipe }) : [];
    await afterWarning(request.model, changes, async () => go(`/jobs/${(await post("v1/jobs", request)).id}`));
  }

  forms.following([target, task.kind], fit);
  name.addEventListener("input", () => (isNamed = describe()));
  const fields = h(
    ".fields",
    datasetField(datasets, dataset, path, query),
    field("Target", target, "The column to predict."),
    task.main,
    field("Model name", name, fate),
  );
  const rest = [parts.map((part) => part.main), moreSettings(task, ...parts), keptSettings(base)];
  return [
    heading(title, about, actions),
    earlier && originNote(earlier),
    h("section.card", forms.form(start, fields, inputs.element, rest, h(".row", forms.submit(action)))),
  ];
}
