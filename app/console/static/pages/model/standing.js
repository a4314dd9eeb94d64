// The top of a model's first tab: its present value with any doubts, its open events, and its record.
import { h } from "../../lib/dom.js";
import { fixed, toScale, withUnit } from "../../lib/format.js";
import { ago, live } from "../../lib/live.js";
import { badge, link } from "../../lib/parts.js";
import { eventsInNeed, openEvents } from "../alerts/events.js";
import { doubtList } from "./doubts.js";
import { failedInputs } from "./failed-inputs.js";
import { isOld, reading } from "./reading.js";
import { verdict } from "./verdict.js";

/** In standard deviations. A smaller drift of an input is not worth naming. */
const FAR = 2;

async function estimate(subject, inputs) {
  const { clock, unit } = subject;
  const answer = await subject.answer("current");
  const [prediction] = answer.predictions;
  inputs?.show(prediction);
  const made = prediction.origin ?? prediction.time;
  const why = prediction.value != null && link(subject.tabPath("why"), "Why did it move?");
  const when = [`For ${clock.show(prediction.time)} (${clock.zone}), from inputs of `, ago(made)];
  return [
    reading(prediction, answer, unit),
    h(".spread", h("small", when, ` · version ${answer.version}`), why),
    doubtList(prediction, subject),
  ];
}

async function nextPeriod(subject) {
  const { clock, unit } = subject;
  const answer = await subject.answer("forecast", { peak: true });
  const { predictions, peak } = answer;
  const next = predictions.find((step) => !isOld(step)) ?? predictions.at(-1);
  const horizon = { chance: peak.exceedance, words: `in some period up to ${clock.show(predictions.at(-1).time)}` };
  return [
    reading(next, answer, unit, horizon),
    h("small", `For the period from ${clock.show(next.time)} (${clock.zone}) · version ${answer.version}`),
    doubtList(next, subject),
  ];
}

function health({ version, unit }, { drifted, running, input_drift: drift }) {
  const write = toScale(version.scores.rmse);
  const [name, moved] = Object.entries(drift).sort(([, a], [, b]) => b - a)[0] ?? [];
  const error = running
    ? `Its recent error is ${withUnit(write(running.rmse), unit)}, against ${write(version.scores.rmse)} in its test.`
    : "Nothing has been measured since it was tuned.";
  const cause =
    drifted && moved > FAR && ` ${name} is furthest from its training, by ${fixed(moved, 1)} standard deviations.`;
  return h(".row", drifted && badge("uncertain", "Drifted"), h("p.muted", error, cause));
}

export function standing(subject) {
  const { model, version, dataset, unit, which } = subject;
  const inputs = model.task === "sensor" && dataset ? failedInputs(subject) : null;
  const present = live(2, () => (model.task === "sensor" ? estimate(subject, inputs) : nextPeriod(subject)));
  const record = !which.version && dataset && live(10, async () => health(subject, await subject.health()));
  return [
    !which.version && live(3, async () => openEvents(await eventsInNeed({ model: model.name }))),
    h(
      ".halves",
      h("section.card", { "aria-label": "Now" }, present),
      h("section.card", verdict(version, unit), record),
    ),
    inputs,
  ];
}
