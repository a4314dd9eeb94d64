// Draws with plotly.js, which is loaded on first use. Colours are given by their names in theme.css.
import { h } from "./dom.js";
import { fixed } from "./format.js";
import { colour } from "./theme.js";
import { visit } from "./visit.js";

const CONFIG = { displayModeBar: false, showTips: false, doubleClick: "autosize", showAxisRangeEntryBoxes: false };
let loading;

function plotly() {
  loading ??= new Promise((resolve, reject) => {
    function onerror() {
      loading = null;
      reject(new Error("The charts could not be loaded. Check the connection, and load the page again."));
    }
    const src = new URL("../plotly.js", import.meta.url);
    document.head.append(h("script", { src, onload: () => resolve(window.Plotly), onerror }));
  });
  return loading;
}

/** A copy for plotly: colours are resolved, and labels escaped, since it would render their markup and links. */
function prepared(value, key = "") {
  if (Array.isArray(value)) return value.map((item) => prepared(item, key));
  if (value?.constructor === Object) {
    return Object.fromEntries(Object.entries(value).map(([name, item]) => [name, prepared(item, name)]));
  }
  if (typeof value !== "string") return value;
  if (key.endsWith("color")) return colour(value);
  return key === "name" || key === "text" ? value.replaceAll("&", "&amp;").replaceAll("<", "&lt;") : value;
}

const textSize = () => 0.82 * parseFloat(getComputedStyle(document.documentElement).fontSize);

export const axis = (title, more) => ({
  title: { text: title, standoff: 10, font: { size: textSize() } },
  gridcolor: "line",
  linecolor: "edge",
  zeroline: false,
  automargin: true,
  hoverformat: ",.5~r",
  exponentformat: "none",
  ...more,
});

export const timeAxis = (clock, more) =>
  axis(`Time in ${clock.zone}`, {
    type: "date",
    hoverformat: "%Y-%m-%d %H:%M:%S",
    showline: true,
    spikecolor: "edge",
    spikethickness: -1,
    ...more,
  });

export const line = (name, x, y, color = "accent", more = {}) => ({
  name,
  x,
  y,
  mode: "lines",
  line: { color, width: 1.6, ...more },
});

export const dots = (name, x, y, color = "measured", more = {}) => ({
  name,
  x,
  y,
  mode: "markers",
  marker: { color, size: x.length > 300 ? 4 : 6, ...more },
});

export const columns = (name, x, y) => ({ name, x, y, type: "bar", marker: { color: "accent" } });

/** The stretches of `rows` that have a value. */
export function runs(rows) {
  const found = [[]];
  for (const row of rows) row.value == null ? found.push([]) : found.at(-1).push(row);
  return found.filter((run) => run.length);
}

const OUTAGE_STEPS = 5;
const median = (values) => values.toSorted((a, b) => a - b)[(values.length - 1) >> 1] ?? 0;

/** `rows` with an empty one in each pause that is far longer than those around it, so that no line crosses it. */
export function brokenAtGaps(rows) {
  const gaps = rows.slice(1).map((row, index) => Date.parse(row.time) - Date.parse(rows[index].time));
  return rows.flatMap((row, index) => {
    const around = [gaps.slice(Math.max(0, index - 9), index), gaps.slice(index + 1, index + 10)];
    const usual = Math.max(...around.map(median));
    return usual > 0 && gaps[index] > OUTAGE_STEPS * usual ? [row, { time: row.time }] : [row];
  });
}

/** The intervals of `rows`, as one closed shape for each stretch that has them. */
export function band(rows, place) {
  const corners = runs(rows).flatMap((run) => [
    ...run.map((row) => [place(row), row.upper]),
    ...run.map((row) => [place(row), row.lower]).reverse(),
    [null, null],
  ]);
  const [x, y] = [0, 1].map((side) => corners.map((corner) => corner[side]));
  return { name: "90% interval", x, y, mode: "none", fill: "toself", fillcolor: "band", hoverinfo: "skip" };
}

export function level(name, y, color = "bad") {
  const across = { type: "line", xref: "paper", x0: 0, x1: 1, y0: y, y1: y };
  return { ...across, name, showlegend: Boolean(name), line: { color, width: 1.2, dash: "dash" } };
}

function styled(layout) {
  const { fontFamily } = getComputedStyle(document.documentElement);
  return {
    font: { family: fontFamily, size: textSize(), color: "muted" },
    paper_bgcolor: "surface",
    plot_bgcolor: "surface",
    margin: { l: 10, r: 10, t: 10, b: 10 },
    legend: { orientation: "h", x: 0, y: 1.01, yanchor: "bottom" },
    hoverlabel: { bgcolor: "surface", bordercolor: "edge", font: { color: "text" }, namelength: 60 },
    // On a phone, a finger on a chart should scroll the page.
    dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom",
    uirevision: "kept",
    separators: fixed(0.5, 1).includes(",") ? ",." : ".,",
    ...layout,
  };
}

/** An element with `draw(traces, layout)`. It follows its size and the theme, and calls `onZoom` with the x range. */
export function chart(label, rems, onZoom) {
  const element = h(".chart", { role: "img", "aria-label": label, style: `height: ${rems}rem` });
  const signal = visit();
  let figure, listening;

  async function render() {
    const Plotly = await plotly();
    if (!figure || signal.aborted || !element.clientWidth) return;
    const size = { width: element.clientWidth, height: element.clientHeight };
    await Plotly.react(element, prepared(figure.traces), prepared(styled({ ...figure.layout, ...size })), CONFIG);
    if (!onZoom || listening) return;
    listening = true;
    element.on("plotly_relayout", () => onZoom(element.layout.xaxis.autorange ? null : element.layout.xaxis.range));
  }

  const observer = new ResizeObserver(render);
  observer.observe(element);
  addEventListener("themechange", render, { signal });
  signal.addEventListener("abort", () => {
    observer.disconnect();
    // The page stays in view until the next one is ready.
    addEventListener("pageshown", () => window.Plotly?.purge(element), { once: true });
  });
  element.draw = (traces, layout) => {
    figure = { traces: traces.filter(Boolean), layout };
    if (element.isConnected) render();
    return element;
  };
  return element;
}
