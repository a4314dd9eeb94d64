import { change, queryText } from "../../lib/api.js";
import { axis, band, chart, dots, level, line, timeAxis } from "../../lib/chart.js";
import { h, refill } from "../../lib/dom.js";
import { exact, number } from "../../lib/format.js";
import { button, select } from "../../lib/forms.js";
import { watched } from "../../lib/live.js";
import { card, link, table, toast } from "../../lib/parts.js";
import { can } from "../../lib/session.js";
import { showAgain } from "../../lib/visit.js";
import { predictedIn } from "./history.js";
import { standing } from "./standing.js";

const SPANS = [20, 60, 200, 1000, 5000].map((size) => [size, `Last ${number(size)} measurements`]);

/** The layout of a chart of the target over time, with the model's limits. */
export const overTime = ({ model, clock, quantity }) => ({
  xaxis: timeAxis(clock),
  yaxis: axis(quantity),
  hovermode: "x unified",
  shapes: [
    model.limit != null && level(`Limit ${number(model.limit)}`, model.limit),
    model.lower_limit != null && level(`Lower limit ${number(model.lower_limit)}`, model.lower_limit),
  ].filter(Boolean),
});

/** Wild results are drawn at the edge, with their values beside them, or they would flatten all else. */
function mistakes(rows, place) {
  const wild = rows.filter((row) => row.discounted);
  const heights = rows.flatMap((row) => [row.lower, row.upper, row.discounted ? null : row.measured]);
  const [low, high] = [Math.min, Math.max].map((pick) => pick(...heights.filter((height) => height != null)));
  const y = wild.map((row) => Math.min(high, Math.max(low, row.measured)));
  const marks = dots("Taken for a mistake", wild.map(place), y, "bad", { symbol: "x", size: 9 });
  const text = wild.map((row) => number(row.measured));
  return wild.length && { ...marks, text, mode: "markers+text", textposition: "middle right", hoverinfo: "text+name" };
}

function traces(rows, place) {
  const predicted = predictedIn(rows);
  const measured = rows.filter((row) => row.measured != null && !row.discounted);
  const points = (some, name) => [some.map(place), some.map((row) => row[name])];
  return [
    band(predicted, place),
    line("Predicted", ...points(predicted, "value")),
    dots("Measured", ...points(measured, "measured")),
    mistakes(rows, place),
  ];
}

/** A strip along the bottom wherever the quality was not good. */
function doubtedSpans(rows, place) {
  const judged = rows.filter((row) => row.quality);
  const spans = [];
  judged.forEach((row, index) => {
    if (row.quality === "good") return;
    const x1 = place(judged[index + 1] ?? row);
    if (index > 0 && judged[index - 1].quality !== "good") spans.at(-1).x1 = x1;
    else spans.push({ x0: place(row), x1 });
  });
  const strip = { type: "rect", yref: "paper", y0: 0, y1: 0.015, fillcolor: "uncertain", line: { width: 0 } };
  return spans.map((span, index) => ({ ...strip, ...span, name: "Uncertain or bad", showlegend: index === 0 }));
}

function doubtedResults(rows, { model, version, path, clock, quantity }) {
  async function confirm(row) {
    await change(path, ({ confirmed }) => ({ confirmed: [...new Set([...confirmed, row.time])] }));
    toast("Confirmed. The sensor now learns from it.");
    showAgain();
  }
  const lab = `/datasets/${version.dataset}/lab${queryText({ column: model.target })}`;
  const columns = [
    ["Sampled", (row) => clock.show(row.time)],
    [quantity, (row) => exact(row.measured), "number"],
    ["Predicted", (row) => number(row.value), "number"],
    [
      "",
      (row) =>
        h(".row", can("write") && link(lab, "Correct"), can("admin") && button("It is right", () => confirm(row))),
    ],
  ];
  const about = "The sensor does not learn from these until they are corrected or confirmed.";
  return (
    rows.length > 0 &&
    card({ title: "Results taken for mistakes", about }, table("Doubted results", columns, rows, ".records"))
  );
}

export function trackingTab(subject) {
  const { model, clock, dataset } = subject;
  const span = select(SPANS, model.task === "sensor" ? 60 : 200, { "aria-label": "Span", onchange: () => trend.now() });
  const [plot, doubted] = [chart("Predicted and measured over time", 26), h(".stack")];

  async function refresh() {
    const size = span.value;
    const all = await subject.history(Number(size), 600);
    const first = all.findIndex((row) => row.value != null);
    const rows = all.slice(Math.max(first, 0));
    const [layout, place] = [overTime(subject), (row) => clock.wall(row.time)];
    layout.shapes.push(...doubtedSpans(rows, place));
    plot.draw(traces(rows, place), { ...layout, uirevision: size });
    const discounted = model.task === "sensor" ? rows.filter((row) => row.discounted).reverse() : [];
    refill(doubted, doubtedResults(discounted, subject));
  }

  if (!dataset) return standing(subject);
  const trend = watched(5, refresh, plot);
  const about = "Each prediction was made without the measurement beside it. Drag to zoom; double-click to zoom out.";
  return [standing(subject), card({ title: "Predicted and measured", about, actions: span }, trend), doubted];
}
