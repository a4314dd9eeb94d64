// The result of a comparison of methods.
import { axis, chart, dots } from "../../lib/chart.js";
import { h } from "../../lib/dom.js";
import { count, fixed, percent, titled, toScale } from "../../lib/format.js";
import { bar, card, notice, table } from "../../lib/parts.js";
import { designName } from "../recipe/designs.js";
import { tuneLink } from "../tune.js";

const mean = (values) => values.reduce((sum, value) => sum + value) / values.length;

function ranked({ comparison }, presets) {
  const names = comparison.map(({ design }) => designName(design, presets));
  const isTwin = (name) => names.indexOf(name) !== names.lastIndexOf(name);
  const told = (name, place) =>
    isTwin(name) ? `${name} (${place + 1}: ${comparison[place].design.optimizer ?? "auto"})` : name;
  const entrants = comparison.map((entrant, place) => ({ ...entrant, place, name: told(names[place], place) }));
  return entrants.sort((one, other) => one.mean - other.mean);
}

function summary([first, second], rows) {
  if (!second) return null;
  const lead = second.mean ? 1 - first.mean / second.mean : 0;
  return notice(
    "info",
    h("strong", `${first.name} had the lowest mean error,`),
    ` ${percent(lead)} below that of ${second.name}, on ${count(rows, "test row")}.`,
    first.worst >= second.best && " Their runs overlap, so this may be luck.",
    " A method that is picked by these scores will look a little better here than it turns out to be.",
  );
}

function runsChart(entrants, metric, quantity) {
  const points = entrants.flatMap(({ runs }, rank) => runs.map(({ scores }) => [Math.abs(scores[metric]), rank]));
  const [x, y] = [0, 1].map((side) => points.map((point) => point[side]));
  const names = { tickvals: entrants.map((_, rank) => rank), ticktext: entrants.map((_, rank) => `${rank + 1}`) };
  const layout = {
    xaxis: axis(quantity),
    yaxis: axis("Rank", { ...names, range: [entrants.length - 0.5, -0.5], fixedrange: true }),
    showlegend: false,
  };
  const trace = { ...dots("Runs", x, y, "accent", { size: 10, opacity: 0.6 }), hoverinfo: "x" };
  return chart("Error of each run", 5 + 1.8 * entrants.length).draw([trace], layout);
}

export function comparisonCard(job, version, presets, unit) {
  const { metric, compare, repeats } = job.recipe;
  const entrants = ranked(version, presets);
  const [write, largest] = [toScale(entrants[0].mean, 3), entrants.at(-1).mean];
  const quantity = titled(metric.toUpperCase(), metric === "mape" ? "%" : unit);
  const over = (score) => (entrant) => mean(entrant.runs.map(({ scores }) => scores[score]));
  const columns = [
    ["Method", (entrant) => `${entrants.indexOf(entrant) + 1}. ${entrant.name}`, "words"],
    [`Mean ${quantity}`, (entrant) => bar(entrant.mean / largest, write(entrant.mean)), "number"],
    ["Best run", ({ best }) => write(best), "number"],
    ["Worst run", ({ worst }) => write(worst), "number"],
    ["R²", (entrant) => fixed(version.scores.r2 === null ? null : over("r2")(entrant), 3), "number"],
    ["In interval", (entrant) => percent(over("coverage")(entrant)), "number"],
    ["Runs", ({ runs }) => runs.length, "number"],
    ["", ({ place }) => h(".row", tuneLink({ job: job.id, design: place }, "Tune with it", ""))],
  ];
  const [made, asked] = [entrants.flatMap(({ runs }) => runs).length, (compare.length + 1) * repeats];
  return card(
    { title: "Comparison", about: "The error on the test rows. Lower is better." },
    made < asked && notice("uncertain", `The time limit allowed only ${made} of ${asked} runs.`),
    summary(entrants, version.scores.rows),
    table("Comparison", columns, entrants, ".records"),
    repeats > 1 && runsChart(entrants, metric, quantity),
  );
}
