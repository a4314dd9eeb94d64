import { all, change, post, remove, save } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { titled } from "../../lib/format.js";
import * as forms from "../../lib/forms.js";
import { card, table, toast } from "../../lib/parts.js";
import { go, showAgain } from "../../lib/visit.js";

const { affected, button, carefulButton, check, field, form, numberIn, numberInput, submit } = forms;

function settingsForm({ model, path, unit }) {
  const [upper, lower] = [model.limit, model.lower_limit].map((value) => numberInput({ value, placeholder: "None" }));
  const period = forms.durationInput(model.retrain.every_seconds, "Never");
  const onDrift = forms.checkbox(model.retrain.on_drift);

  async function send() {
    const limits = { limit: numberIn(upper) ?? null, lower_limit: numberIn(lower) ?? null };
    if ((limits.lower_limit ?? -Infinity) >= (limits.limit ?? Infinity)) {
      throw new Error("The lower limit must be below the upper limit.");
    }
    const retrain = { ...model.retrain, every_seconds: period.seconds() || null, on_drift: onDrift.checked };
    await save(path, model, { ...limits, retrain });
    toast("Saved.");
    showAgain();
  }

  const fields = h(
    ".fields",
    field(titled("Upper limit", unit), upper, "Each value then comes with the chance of passing it."),
    field(titled("Lower limit", unit), lower),
    field("Retrain every", period, "A new version goes live only if it is better."),
  );
  return form(send, fields, check(onDrift, "Also retrain when it drifts"), h(".row", submit("Save")));
}

function confirmedResults({ model, path, clock }) {
  async function takeBack(time) {
    await change(path, ({ confirmed }) => ({ confirmed: confirmed.filter((other) => other !== time) }));
    toast("The sensor judges that result for itself again.");
    showAgain();
  }
  const columns = [
    ["Sampled", clock.show],
    [
      "",
      (time) =>
        h(
          ".row",
          button("Take back", () => takeBack(time)),
        ),
    ],
  ];
  const about = "Someone has said that these are right, however wild they look.";
  const newest = model.confirmed.toSorted().reverse();
  return newest.length > 0 && card({ title: "Confirmed lab results", about }, table("Confirmed", columns, newest));
}

function deletion({ model, path }) {
  const loss = "All its versions are deleted for good, and its callers get errors.";

  async function consequence() {
    const [alerts, connectors] = await Promise.all([all("v1/alerts", { model: model.name }), all("v1/connectors")]);
    const writing = connectors.filter(({ write }) => Object.hasOwn(write ?? {}, model.name));
    return [
      loss,
      affected(
        "These alerts stop:",
        alerts.map(({ name }) => name),
      ),
      affected(
        "These connectors get no more values to write to the plant:",
        writing.map(({ name }) => name),
      ),
      affected("These permits are no longer watched:", Object.keys(model.permits)),
    ];
  }

  const erase = () => remove(path).then(() => go("/"));
  const actions = carefulButton("Delete model", `Delete ${model.name}?`, consequence, erase);
  return card({ title: "Delete", about: loss, actions });
}

export function settingsTab(subject) {
  const retrain = button("Retrain now", async () => go(`/jobs/${(await post(`${subject.path}/retrain`)).id}`));
  return [
    card({ title: "Limits and retraining", actions: subject.dataset && retrain }, settingsForm(subject)),
    confirmedResults(subject),
    deletion(subject),
  ];
}
