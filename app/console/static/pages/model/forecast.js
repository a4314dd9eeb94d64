import { axis, band, brokenAtGaps, chart, line } from "../../lib/chart.js";
import { h, refill } from "../../lib/dom.js";
import { percent, titled } from "../../lib/format.js";
import { watched } from "../../lib/live.js";
import { card, table } from "../../lib/parts.js";
import { beyond, isLikely, isOld, qualityBadge, writerFor } from "./reading.js";
import { standing } from "./standing.js";
import { overTime } from "./tracking.js";
import { baselineName } from "./verdict.js";

const QUARTILES = [0.25, 0.75];
const MOST_LISTED = 500;

function fan(past, ahead, clock) {
  const place = (row) => clock.wall(row.time);
  const measured = brokenAtGaps(past.filter((row) => row.measured != null));
  const inner = ahead.map((row) => ({
    ...row,
    lower: row.quantiles[QUARTILES[0]],
    upper: row.quantiles[QUARTILES[1]],
  }));
  // From the last measurement, or a forecast of one period would have no width.
  const last = measured.slice(-1).map(({ time, measured: value }) => ({ time, value, lower: value, upper: value }));
  const forecast = line(
    "Forecast",
    ahead.map(place),
    ahead.map((row) => row.value),
  );
  return [
    band([...last, ...ahead], place),
    { ...band([...last, ...inner], place), name: "50% interval", fillcolor: "inner-band" },
    line(
      "Measured",
      measured.map(place),
      measured.map((row) => row.measured),
      "measured",
    ),
    { ...forecast, mode: "lines+markers", marker: { size: 4 } },
  ];
}

function periods(answer, { clock, quantity, unit }) {
  const ahead = answer.predictions.slice(0, MOST_LISTED);
  const [write, where] = [writerFor(ahead[0]), beyond(answer, unit)];
  const chance = ({ exceedance }) =>
    h(isLikely(exceedance) ? "span.chance.likely" : "span.chance", percent(exceedance));
  const columns = [
    ["Period", (row) => clock.show(row.time)],
    [quantity, (row) => h(isOld(row) ? "s.muted" : "strong", write(row.value)), "number"],
    ["90% interval", (row) => `${write(row.lower)} to ${write(row.upper)}`, "number"],
    where && ["Past limit", (row) => !isOld(row) && chance(row), "number"],
    ["Quality", qualityBadge],
  ];
  const cut = answer.predictions.length > ahead.length && h("small", `The first ${MOST_LISTED} periods are listed.`);
  return [
    table("Periods ahead", columns, ahead),
    where && h("small", `“Past limit” is the chance of a value ${where}.`),
    cut,
  ];
}

function errorByStep({ version, unit }) {
  const steps = version.forecast.by_step;
  const curve = (name, scoresOf, ...look) =>
    line(
      name,
      steps.map(({ step }) => step),
      steps.map((step) => scoresOf(step).rmse),
      ...look,
    );
  const rivals = Object.keys(version.baselines).map((name, index) =>
    curve(baselineName(name), (step) => step.baselines[name], "muted", { dash: index ? "dot" : "dash" }),
  );
  const layout = { xaxis: axis("Periods ahead"), yaxis: axis(titled("RMSE", unit), { rangemode: "tozero" }) };
  const plot = chart("Error by step", 22).draw([curve("This model", (step) => step.scores), ...rivals], layout);
  return steps.length > 1 && card({ title: "How the error grows", about: "On the test periods." }, plot);
}

export function forecastTab(subject) {
  const { version, dataset, clock } = subject;
  const { steps } = version.recipe.task;
  const [plot, list] = [chart("Forecast with its intervals", 26), h(".stack")];

  async function refresh() {
    const [past, answer] = await Promise.all([
      subject.history(Math.min(5000, Math.max(48, 4 * steps))),
      subject.answer("forecast", { quantiles: String(QUARTILES) }),
    ]);
    plot.draw(fan(past, answer.predictions, clock), overTime({ ...subject, model: answer }));
    refill(list, periods(answer, subject));
  }

  if (!dataset) return standing(subject);
  const about =
    version.forecast.provisional_periods > 0 &&
    "The newest counts lack the sessions that are still open. The forecast allows for them.";
  const below = h(".halves", card({ title: "Period by period" }, list), errorByStep(subject));
  return [standing(subject), watched(10, refresh, card({ title: "Forecast", about }, plot), below)];
}
