// A small trend in plain SVG, so that a wall of models needs no charting library.
import { runs } from "./chart.js";
import { svg } from "./dom.js";

function scale(values, from, to) {
  const known = values.filter((value) => value != null);
  const [low, high] = [Math.min(...known), Math.max(...known)];
  return (value) => (from + (to - from) * (high > low ? (value - low) / (high - low) : 0.5)).toFixed(2);
}

/** `rows` are as in a model's history. The line goes through those that are `predicted`. */
export function sparkline(label, rows, predicted, limits) {
  const measured = rows.filter((row) => row.measured != null && !row.discounted);
  const heights = [...rows.flatMap((row) => [row.lower, row.upper]), ...measured.map((row) => row.measured)];
  const place = (row) => Date.parse(row.time);
  const [x, y] = [scale(rows.map(place), 0, 100), scale([...heights, ...limits], 100, 0)];
  const points = (run, name) => run.map((row) => `${x(place(row))},${y(row[name])}`);
  const paths = {
    band: runs(predicted).map((run) => `M${points(run, "upper")} ${points(run, "lower").reverse()}Z`),
    limit: limits.map((limit) => `M0,${y(limit)}H100`),
    predicted: runs(predicted).map((run) => `M${points(run, "value")}`),
    measured: points(measured, "measured").map((point) => `M${point}h0`),
  };
  return svg(
    "svg",
    { class: "spark", role: "img", "aria-label": label, viewBox: "0 0 100 100", preserveAspectRatio: "none" },
    Object.entries(paths).map(([look, pieces]) => svg("path", { class: look, d: pieces.join("") })),
  );
}
