import { patch, queryText } from "../../lib/api.js";
import { axis, band, chart, dots, level, line, timeAxis } from "../../lib/chart.js";
import { fill, h } from "../../lib/dom.js";
import { exact, number } from "../../lib/format.js";
import { button, select } from "../../lib/forms.js";
import { live } from "../../lib/live.js";
import { card, link, reportIn, table, toast } from "../../lib/parts.js";
import { can } from "../../lib/session.js";
import { every, showAgain } from "../../lib/visit.js";
import { healthBadge, presentReading } from "./reading.js";
import { verdict } from "./verdict.js";

const SPANS = [20, 60, 200, 1000, 5000].map((size) => [size, `Last ${number(size)} measurements`]);

/** The layout of a chart of the target over time, with the model's limit. */
export const overTime = ({ model, clock, quantity }) => ({
  xaxis: timeAxis(clock),
  yaxis: axis(quantity),
  hovermode: "x unified",
  shapes: model.limit == null ? [] : [level(`Limit ${number(model.limit)}`, model.limit)],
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
  // A measurement that was tuned on has no prediction, which is no gap in the line; a bad estimate is one.
  const predicted = rows.filter((row) => row.value != null || row.quality === "bad");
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
    await patch(path, { confirmed: [...model.confirmed, row.time] });
    toast("Confirmed. The sensor now learns from it.");
    showAgain();
  }
  const lab = `/datasets/${version.dataset}/lab${queryText({ column: model.target })}`;
  const columns = [
    ["Sampled", (row) => clock.show(row.time)],
    [quantity, (row) => exact(row.measured), "number"],
    ["Predicted", (row) => number(row.value), "number"],
    can("admin") && [
      "",
      (row) =>
        h(
          ".row",
          link(lab, "Correct"),
          button("It is right", () => confirm(row)),
        ),
    ],
  ];
  const about = "The sensor does not learn from these until they are corrected or confirmed.";
  return (
    rows.length > 0 && card({ title: "Results taken for mistakes", about }, table("Doubted results", columns, rows))
  );
}

/** The present value beside the verdict and the health. */
export function standing(subject) {
  const { version, unit, which } = subject;
  const health = !which.version && live(10, async () => healthBadge(subject, await subject.health()));
  return h(".halves", h("section.card", presentReading(subject)), h("section.card", verdict(version, unit), health));
}

export function trackingTab(subject) {
  const { model, clock } = subject;
  const span = select(SPANS, model.task === "sensor" ? 60 : 200, { "aria-label": "Span" });
  const [plot, failure, doubted] = [chart("Predicted and measured over time", 26), h(".stack"), h(".stack")];
  const report = reportIn(failure);
  let listed;

  async function refresh() {
    const size = span.value;
    const all = await subject.history(Number(size), 600);
    if (size !== span.value) return;
    const first = all.findIndex((row) => row.value != null);
    const rows = all.slice(Math.max(first, 0));
    const [layout, place] = [overTime(subject), (row) => clock.wall(row.time)];
    layout.shapes.push(...doubtedSpans(rows, place));
    plot.draw(traces(rows, place), { ...layout, uirevision: span.value });
    const discounted = rows.filter((row) => row.discounted).reverse();
    if (listed !== (listed = JSON.stringify(discounted))) fill(doubted, doubtedResults(discounted, subject));
  }

  span.addEventListener("change", () => refresh().catch(report));
  every(5, refresh, report);
  const about = "Each prediction was made without the measurement beside it. Drag to zoom; double-click to zoom out.";
  return [standing(subject), card({ title: "Predicted and measured", about, actions: span }, failure, plot), doubted];
}
