import { all, get, post } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import * as forms from "../../lib/forms.js";
import { heading } from "../../lib/parts.js";
import { go } from "../../lib/visit.js";
import { columnOptions } from "../dataset/tables.js";
import { noData } from "../datasets.js";
import { needs } from "../guard.js";
import { afterWarning, changesForCallers } from "../recipe/callers.js";
import { catalogue } from "../recipe/designs.js";
import { datasetField } from "../recipe/job-form.js";
import * as settings from "../recipe/settings.js";
import { targetsChooser } from "./targets.js";

const TITLE = "Tune a fleet";

/** By default each member finds its own inputs. */
function sharedInputs(dataset, earlier) {
  const others = dataset.columns.filter(({ type }) => type !== "time");
  const [byHand, boxes] = [
    forms.checkbox(earlier?.length > 0),
    forms.choices("Inputs", columnOptions(others), earlier ?? []),
  ];
  forms.following([byHand], () => forms.offer(byHand.checked, boxes));
  const main = [forms.check(byHand, "Give all members the same inputs"), boxes];
  return { main, read: () => ({ features: byHand.checked ? boxes.ticked() : undefined }) };
}

function changesOf(earlier, request, columns) {
  const leaving = earlier.members.filter(({ target, model }) => model && !columns.includes(target));
  const freed = earlier.recipe.features?.length > 0 && !request.features;
  return [
    ...changesForCallers(earlier, {
      dataset: request.dataset,
      recipe: { ...request, features: request.features ?? earlier.recipe.features },
    }),
    freed && "Each member finds its own inputs, so feeds may have to send other columns.",
    leaving.length > 0 && `The fleet no longer answers for ${leaving.map(({ target }) => target).join(", ")}.`,
  ].filter(Boolean);
}

/** With `fleet`, it starts from that fleet's settings. */
export const tuneFleetPage = needs("admin", TITLE, async (query) => {
  const reading = query.fleet && get(`v1/fleets/${encodeURIComponent(query.fleet)}`);
  const [listed, fleets, offered, earlier] = await Promise.all([
    all("v1/datasets"),
    all("v1/fleets"),
    catalogue(),
    reading,
  ]);
  const datasets = listed.filter((dataset) => dataset.time_column);
  if (!datasets.length) return [heading(TITLE, "It needs a dataset with times."), noData()];
  const wanted = datasets.find(({ name }) => name === (query.dataset ?? earlier?.dataset)) ?? datasets[0];
  const [dataset, base] = [await get(`v1/datasets/${wanted.name}`), earlier?.recipe ?? {}];

  const targets = targetsChooser(dataset, earlier?.targets);
  const task = settings.taskFields(earlier ? [earlier.task] : ["forecast", "sensor"], "forecast", base);
  const inputs = sharedInputs(dataset, base.features);
  const parts = [settings.designFields(offered, base), settings.promoteField(), settings.scoringFields(offered, base)];
  const name = Object.assign(forms.nameInput(earlier?.name ?? forms.freeName(dataset.name, fleets)), {
    readOnly: Boolean(earlier),
  });

  async function start() {
    if (!targets.columns().length) throw new Error("No column is chosen as a target.");
    // The service would take the name of an existing fleet as the wish to tune that one again.
    if (!earlier && (await all("v1/fleets")).some((fleet) => fleet.name === name.value)) {
      throw new Error(`There is a fleet ${name.value} already. Choose another name, or tune it again from its page.`);
    }
    const own = Object.assign({ task: task.read() }, ...[inputs, ...parts].map((part) => part.read()));
    const request = { ...settings.merged(base, own), name: name.value, dataset: dataset.name, targets: targets.read() };
    await afterWarning(request.name, earlier ? changesOf(earlier, request, targets.columns()) : [], async () => {
      await post("v1/fleets", request);
      go(`/fleets/${request.name}`);
    });
  }

  const fields = h(
    ".fields",
    datasetField(datasets, dataset, "/tune-fleet", query),
    task.main,
    forms.field("Fleet name", name, "Each member's model is called FLEET.TARGET."),
  );
  const choosing = [h(".fields", targets.fields), targets.list, inputs.main];
  const rest = [settings.moreSettings(task, ...parts), settings.keptSettings(base)];
  return [
    heading(
      earlier ? `Tune ${earlier.name} again` : TITLE,
      "Each target gets a model of its own, and one that fails spoils no other.",
    ),
    h("section.card", forms.form(start, fields, choosing, rest, h(".row", forms.submit("Start tuning")))),
  ];
});
