import { change, queryText } from "../../lib/api.js";
import { axis, chart, line, timeAxis } from "../../lib/chart.js";
import { fill, h } from "../../lib/dom.js";
import { count, titled } from "../../lib/format.js";
import { ask, button, choices, field, form, submit, timeInput } from "../../lib/forms.js";
import { card, reportIn, table, toast } from "../../lib/parts.js";
import { newestOnly, showAgain } from "../../lib/visit.js";
import { mayChange } from "./changes.js";
import { figuresOf } from "./figures.js";
import { numberColumns, unitOf } from "./tables.js";

const FIRST_SHOWN = 4;
const PANEL_REMS = 9;

function trace({ times, rows, values }, clock, name) {
  // A value between two gaps has no line to show it.
  const alone = (index) => values[index - 1] == null && values[index + 1] == null;
  const few = values.length <= 150;
  const drawn = line(name, times?.map(clock.wall) ?? rows, values, "accent", { width: 1.2 });
  if (!few && !values.some((_, index) => alone(index))) return drawn;
  const size = values.map((_, index) => (few || alone(index) ? 5 : 0));
  return { ...drawn, mode: "lines+markers", marker: { size, opacity: 1, line: { width: 0 } } };
}

/** One panel for each trend, over one x axis. */
function figure(trends, dataset, clock, range) {
  const shade = { type: "rect", yref: "paper", y0: 0, y1: 1, fillcolor: "shade", line: { width: 0 } };
  const label = { text: "Left out", textposition: "top center" };
  const x = { anchor: "free", position: 0, ...(range ? { range } : { autorange: true }) };
  const layout = {
    xaxis: dataset.time_column ? timeAxis(clock, x) : axis("Row", x),
    hovermode: "x unified",
    hoversubplots: "axis",
    showlegend: false,
    margin: { l: 60, r: 10, t: 4, b: 60 },
    annotations: [],
    shapes: dataset.left_out.map(({ start, end }) => ({ ...shade, label, x0: clock.wall(start), x1: clock.wall(end) })),
  };
  if (dataset.time_column) layout.uirevision = String(range);
  const traces = trends.map((trend, index) => {
    const [number, share] = [index ? index + 1 : "", 1 / trends.length];
    const [bottom, top] = [Math.max(0, 1 - (index + 1) * share), 1 - (index + Math.min(0.22, 0.08 / share)) * share];
    const name = titled(trend.column, unitOf(dataset, trend.column));
    const gaps = trend.gaps ? `, ${count(trend.gaps, "gap")}` : "";
    const corner = { xref: "paper", yref: "paper", x: 0, y: top, xanchor: "left", yanchor: "bottom", showarrow: false };
    layout[`yaxis${number}`] = axis("", { domain: [bottom, top], fixedrange: true, nticks: 5 });
    layout.annotations.push({
      ...corner,
      text: `${name} · ${count(trend.count, "value")}${gaps}`,
      font: { color: "text" },
    });
    return { ...trace(trend, clock, name), yaxis: `y${number}` };
  });
  return [traces, layout];
}

function leftOutCard({ dataset, path, clock }) {
  function restoreButton(range) {
    const others = (ranges) => ranges.filter(({ start, end }) => start !== range.start || end !== range.end);
    return button("Use again", async () => {
      await change(path, ({ left_out }) => ({ left_out: others(left_out) }));
      toast(`${clock.show(range.start)} to ${clock.show(range.end)} is in use again.`);
      showAgain({ quietly: true });
    });
  }
  const columns = [
    ["From", ({ start }) => clock.show(start)],
    ["To", ({ end }) => clock.show(end)],
    mayChange(dataset) && ["", (range) => h(".row", restoreButton(range))],
  ];
  const about = { title: "Left out", about: "These rows stay stored, but no model learns from them." };
  return dataset.left_out.length > 0 && card(about, table("Left out", columns, dataset.left_out, ".records"));
}

export async function trendsTab({ dataset, path, clock, query }) {
  const names = numberColumns(dataset).map(({ name }) => name);
  const shown = choices("Columns", names, query.columns?.split("\n") ?? names.slice(0, FIRST_SHOWN));
  const [from, to, failure] = [timeInput(), timeInput(), h(".stack")];
  const plot = chart("Trends of the chosen columns", PANEL_REMS, dataset.start && zoom);
  const read = newestOnly((query) => figuresOf(path, "trends", shown.ticked(), query));
  let range = query.from && query.to ? [query.from, query.to] : null;

  async function refresh() {
    const [start, end] = range?.map(clock.instant) ?? [];
    if (dataset.start) [from.value, to.value] = [start ?? dataset.start, end ?? dataset.end].map(clock.field);
    const buckets = Math.min(2000, Math.max(300, innerWidth - 200));
    const trends = await read({ start, end, buckets });
    plot.style.height = `${Math.max(20, PANEL_REMS * trends.length + 4)}rem`;
    plot.draw(...figure(trends, dataset, clock, range));
    fill(failure);
  }

  function zoom(wanted) {
    range = wanted && [...wanted];
    // In the address, the view outlasts a change of the dataset, and can be sent to someone.
    const view = queryText({ columns: shown.ticked().join("\n"), from: range?.[0], to: range?.[1] });
    history.replaceState(null, "", `#/datasets/${dataset.name}/trends${view}`);
    return refresh().catch(reportIn(failure));
  }

  function leaveOut() {
    if (!from.reportValidity() || !to.reportValidity()) return;
    const [start, end] = [from.value, to.value].map(clock.instant);
    if (clock.field(start) <= clock.field(dataset.start) && clock.field(end) >= clock.field(dataset.end)) {
      throw new Error("That is the whole dataset. First drag across the range on the chart, or type its ends.");
    }
    const span = `${clock.show(start)} to ${clock.show(end)}`;
    const content = "No model will learn from these rows, in any column. They stay stored, and can be used again.";
    return ask({ question: `Leave out ${span}?`, content, yes: "Leave it out", look: "" }, async () => {
      await change(path, ({ left_out }) => ({ left_out: [...left_out, { start, end }] }));
      toast(`Left out ${span}.`);
      showAgain({ quietly: true });
    });
  }

  shown.addEventListener("change", () => zoom(range));
  await refresh();
  const controls = h(
    ".inline",
    field("From", from),
    field("To", to),
    submit("Zoom", ""),
    button("Show all", () => zoom(null)),
    mayChange(dataset) && button("Leave this range out", leaveOut),
  );
  const hint = h("small", "Drag across the chart to zoom in, and double-click to zoom out. Every spike is kept.");
  const zooming = dataset.start && form(() => zoom([from.value, to.value]), controls);
  return [h("section.card", shown, failure, plot, zooming, hint), leftOutCard({ dataset, path, clock })];
}
