// Makes an alert, or changes one.
import { all, get, post, save } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import * as forms from "../../lib/forms.js";
import { follow } from "../../lib/live.js";
import { empty, heading, link, notice, toast } from "../../lib/parts.js";
import { go } from "../../lib/visit.js";
import { beyond } from "../model/reading.js";
import { addChannel } from "./channels.js";

const { field, numberIn, numberInput, select } = forms;

/** For each cause: its words, and the chance that raises it by default if it goes by one. */
export const CAUSES = {
  limit: ["The limit is likely passed", 0.5],
  permit: ["A permit is at risk", 0.5],
  quality: ["The value is in doubt"],
  anomaly: ["A measurement is far from what was predicted", 0.999],
  drift: ["The model has drifted"],
};

const inPercent = (share) => share && 100 * share;
const percentInput = (share, placeholder) =>
  numberInput({ value: inPercent(share), min: 0.0001, max: 99.9999, placeholder });
const shareIn = (control) => (control.value.trim() ? Number((numberIn(control) / 100).toPrecision(12)) : null);

function channelChoices(channels, chosen) {
  const place = h("");
  let boxes;
  const show = (ticked) =>
    fill(
      place,
      (boxes = forms.choices(
        "Tell these channels",
        channels.map(({ name }) => name),
        ticked,
      )),
    );

  async function add() {
    const channel = await addChannel(channels);
    if (!channel) return;
    channels.push(channel);
    show([...boxes.ticked(), channel.name]);
  }

  show(chosen);
  const hint = h("small", "With no channel, its events show only in the console.");
  const element = h(".stack", place, h(".row", forms.button("Add a channel", add), hint));
  return Object.assign(element, { ticked: () => boxes.ticked() });
}

/** The fields that can be changed later. `fit` shows those that a cause has. */
function settingsFields(alert, channels) {
  const [chance, clearChance] = [percentInput(alert.chance), percentInput(alert.clear_chance, "Default")];
  const [lasting, gone] = [alert.for_seconds, alert.clear_seconds].map((seconds) =>
    forms.durationInput(seconds, "Default", 60),
  );
  const [permit, told] = [select([]), channelChoices(channels, alert.channels ?? [])];
  const byChance = [
    field("Raise at a chance of (%)", chance),
    field("Clear below a chance of (%)", clearChance, "A gap keeps it from chattering."),
  ];
  const which = field("Permit", permit);

  function fit(when, model) {
    const [, usual] = CAUSES[when];
    forms.offer(usual, ...byChance);
    chance.placeholder = forms.typed(inPercent(usual));
    lasting.firstChild.placeholder = when === "quality" ? "1 minute" : "At once";
    forms.offer(when === "permit", which);
    fill(permit, [
      ...select([["", "Each of them"], ...new Set([...Object.keys(model.permits), alert.permit])], alert.permit)
        .options,
    ]);
  }

  const read = () => ({
    chance: chance.disabled ? null : shareIn(chance),
    clear_chance: chance.disabled ? null : shareIn(clearChance),
    for_seconds: lasting.seconds() ?? null,
    clear_seconds: gone.seconds() ?? null,
    permit: (!which.hidden && permit.value) || null,
    channels: told.ticked(),
  });
  const timing = [
    field("Raise once it has lasted", lasting),
    field("Clear once it has been gone for", gone, "By default, just as long."),
  ];
  return { fit, read, content: [h(".fields", which, byChance, timing), told] };
}

const done = ({ name, model }) => {
  toast(`The alert ${name} is saved.`);
  go(`/models/${model}/alerts`);
};

const actions = (back) => h(".row", forms.submit("Save alert"), link(back, "Cancel", ".button"));

export async function newAlertPage(query) {
  const [every, alerts, channels] = await Promise.all(
    ["models", "alerts", "channels"].map((kind) => all(`v1/${kind}`)),
  );
  const models = every.filter(({ task }) => task !== "table");
  if (!models.length) {
    return [
      heading("New alert"),
      empty(
        "Nothing to watch yet",
        "An alert watches a soft sensor or a forecast.",
        link("/tune", "Tune a model", ".button.primary"),
      ),
    ];
  }
  const source = select(
    models.map(({ name }) => name),
    query.model,
  );
  const when = select(
    Object.entries(CAUSES).map(([name, [words]]) => [name, words]),
    query.when,
  );
  const [name, limit, needs] = [forms.nameInput(), numberInput({ required: true }), h(".stack")];
  const settings = settingsFields({}, channels);
  const model = () => models.find((each) => each.name === source.value);
  let suggested;

  function onchange() {
    if (name.value === (suggested ?? ""))
      name.value = suggested = forms.freeName(`${source.value}-${when.value}`, alerts);
    settings.fit(when.value, model());
    const where = beyond(model());
    const limiting = h(
      ".fields",
      field(`Upper limit of ${model().target}`, limit, "The model has none yet. This becomes its limit."),
    );
    const noPermit = notice(
      "uncertain",
      "This model has no permit yet. ",
      link(`/models/${source.value}/permits`, "Add one first."),
    );
    fill(
      needs,
      when.value === "limit" &&
        (where ? h("p.muted", `It watches the chance of ${model().target} being ${where}.`) : limiting),
      when.value === "permit" && !Object.keys(model().permits).length && noPermit,
    );
  }

  async function send() {
    if (limit.isConnected) await save(`v1/models/${source.value}`, model(), { limit: numberIn(limit) });
    done(await post("v1/alerts", { name: name.value, model: source.value, when: when.value, ...settings.read() }));
  }

  onchange();
  const what = h(
    ".fields.long",
    { onchange },
    field("Model", source),
    field("Raise it when", when),
    field("Name", name, forms.NAME_HINT),
  );
  const back = query.model ? `/models/${source.value}/alerts` : "/alerts/alerts";
  return [heading("New alert"), h("section.card", forms.form(send, what, needs, settings.content, actions(back)))];
}

export async function changeAlertPage(query) {
  const path = `v1/alerts/${encodeURIComponent(query.alert)}`;
  const [alert, channels] = await Promise.all([get(path), all("v1/channels")]);
  const settings = settingsFields(alert, channels);
  settings.fit(alert.when, await get(`v1/models/${alert.model}`));
  const names = Object.keys(settings.read());
  const send = async () => done(await save(path, alert, settings.read()));
  return [
    heading(`Alert ${alert.name}`, [link(`/models/${alert.model}`, alert.model), ` · ${CAUSES[alert.when][0]}`]),
    follow(path, alert, (own) => names.map((name) => own[name])),
    h("section.card", forms.form(send, settings.content, actions(`/models/${alert.model}/alerts`))),
  ];
}
