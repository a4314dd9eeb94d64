// Why a sensor's estimate has moved.
import { now } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { duration, listed, withUnit } from "../../lib/format.js";
import { field, instantInput, select } from "../../lib/forms.js";
import { live } from "../../lib/live.js";
import { card, notice } from "../../lib/parts.js";
import { inFewWords } from "./doubts.js";
import { byEffect, effects } from "./effects.js";
import { writerFor } from "./reading.js";

const SPANS = [60, 600, 3600, 8 * 3600, 86400, 7 * 86400, 30 * 86400, 365 * 86400];
const LEAST_PERIODS = 10;
const OWN_TIME = "own";
const LAB = "New lab results, and time";
const MAIN_SHARE = 0.25;

function story(prediction, since, { model, clock, unit }) {
  const { value, base, contributions, reasons } = prediction;
  if (value == null) return notice("idle", `There is no value to explain. ${inFewWords(reasons).join(". ")}.`);
  const [write, move] = [writerFor(prediction), value - base];
  const entries = byEffect(contributions).map(([name, part]) => [name === model.target ? LAB : name, part]);
  const largest = Math.abs(entries[0][1]);
  const strong = entries.filter(([, part]) => Math.abs(part) > MAIN_SHARE * largest).slice(0, 3);
  const names = (sign) =>
    listed(
      strong.filter(([, part]) => sign * part * move > 0).map(([name]) => (name === LAB ? "the lab's results" : name)),
    );
  const span = `From ${clock.show(since)} to ${clock.show(prediction.origin ?? prediction.time)}`;
  const [from, to] = [write(base), withUnit(write(value), unit)];
  const headline =
    from === write(value)
      ? `${span}, it stayed at ${to}.`
      : [
          `${span}, it ${move > 0 ? "rose" : "fell"} from ${from} to ${to}.`,
          names(1) && ` That is mostly due to ${names(1)}.`,
          names(-1) && ` It was held back by ${names(-1)}.`,
        ];
  return [
    h("p.lead", headline),
    reasons.length > 0 && notice("uncertain", `The value is in doubt. ${inFewWords(reasons).join(". ")}.`),
    effects("Shares of the move", entries, unit),
  ];
}

export function whyTab(subject) {
  const { version, clock } = subject;
  const spans = SPANS.filter((seconds) => seconds >= version.sensor.input_period_seconds);
  const usual = spans.find((seconds) => seconds >= Math.max(3600, LEAST_PERIODS * version.sensor.input_period_seconds));
  const span = select(
    [
      ...spans.map((seconds) => [seconds, `The last ${duration(seconds).replace(/^1 /, "")}`]),
      [OWN_TIME, "Since a time"],
    ],
    usual,
  );
  const start = instantInput(clock, Math.floor(now() / 3_600_000 - 8) * 3_600_000);
  const startField = Object.assign(field(`Since (${clock.zone})`, start), { hidden: true });

  const answer = live(10, async () => {
    // Spans end at the newest inputs, which in a plant's old data are not now.
    const [present] = (await subject.answer("current")).predictions;
    const end = Date.parse(present.origin ?? present.time);
    const since = span.value === OWN_TIME ? start.instant() : new Date(end - 1000 * span.value).toISOString();
    if (!since) return h("p.muted", "Choose a time.");
    return story((await subject.answer("current", { explain: true, since })).predictions[0], since, subject);
  });

  function onchange() {
    startField.hidden = span.value !== OWN_TIME;
    answer.now();
  }

  const about = "The move is shared out among the inputs. It shows how the model reasons, and is no proof of cause.";
  return card(
    { title: "Why did it move?", about },
    h(".inline", { onchange }, field("Over", span), startField),
    answer,
  );
}
