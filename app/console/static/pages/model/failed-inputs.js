// The trend of each input that a sensor doubts, beside what it expected of it.
import { get } from "../../lib/api.js";
import { axis, brokenAtGaps, chart, dots, line, timeAxis } from "../../lib/chart.js";
import { fill, h } from "../../lib/dom.js";
import { number, titled } from "../../lib/format.js";
import { watched } from "../../lib/live.js";
import { card } from "../../lib/parts.js";
import { numberColumns, unitOf } from "../dataset/tables.js";

const MOST_SHOWN = 4;
const WILD = 3;

function draw(plot, { column, rows, since, usual: [low, high] }, { clock, dataset }) {
  const room = WILD * (high - low);
  const isWild = ({ measured }) => measured != null && (measured < low - room || measured > high + room);
  const place = (row) => clock.wall(row.time);
  const trace = (name, some, field, ...look) =>
    line(
      name,
      some.map(place),
      some.map((row) => row[field]),
      ...look,
    );
  // An error code would flatten all else, so it is drawn at the edge of the usual range.
  const wild = rows.filter(isWild);
  const edge = wild.map(({ measured }) => (measured < low ? low : high));
  const label = `Off the chart, such as ${number(wild.at(-1)?.measured)}`;
  const tame = brokenAtGaps(rows.map((row) => (isWild(row) ? { ...row, measured: null } : row)));
  const expected = {
    ...trace("Expected", tame, "expected", "accent", { dash: "dot", width: 2 }),
    mode: "lines+markers",
  };
  const fault = { type: "rect", yref: "paper", y0: 0, y1: 1, fillcolor: "shade", opacity: 0.5, line: { width: 0 } };
  const shapes = since ? [{ ...fault, x0: clock.wall(since), x1: place(rows.at(-1)), layer: "below" }] : [];
  plot.draw(
    [
      trace("Measured", tame, "measured", "measured"),
      { ...expected, marker: { size: 3 } },
      wild.length && dots(label, wild.map(place), edge, "bad", { symbol: "x", size: 7 }),
    ],
    { xaxis: timeAxis(clock), yaxis: axis(titled(column, unitOf(dataset, column))), hovermode: "x unified", shapes },
  );
}

function inputCard(column) {
  const plot = chart(`${column}, measured and expected`, 16);
  const about = "Where a reading is doubted, the sensor works out from the rest what it should have been.";
  return Object.assign(card({ title: `${column}, beside what was expected`, about }, plot), { plot });
}

/** An element with `show(prediction)`, which it needs whenever there is a new one. */
export function failedInputs(subject) {
  const { version, dataset, path, which } = subject;
  const inputs = new Set(numberColumns(dataset).map(({ name }) => name)).intersection(new Set(version.recipe.features));
  const [grid, cards] = [h(".halves"), new Map()];
  let shown = [];

  const refresh = () =>
    Promise.all(
      shown.map(async (column) =>
        draw(cards.get(column).plot, await get(`${path}/input`, { ...which, column }), subject),
      ),
    );

  function show({ reasons, remarks }) {
    const named = [...reasons, ...remarks].map(({ column }) => column).filter((column) => inputs.has(column));
    const columns = [...new Set(named)].slice(0, MOST_SHOWN);
    if (String(columns) === String(shown)) return;
    shown = columns;
    for (const column of columns) if (!cards.has(column)) cards.set(column, inputCard(column));
    fill(grid, ...columns.map((column) => cards.get(column)));
    element.now();
  }

  const element = watched(10, refresh, grid);
  return Object.assign(element, { show });
}
