// A model's past predictions and measurements, for charts.
import { get } from "../../lib/api.js";
import { brokenAtGaps } from "../../lib/chart.js";

/** A model's newest `measurements`, and for a sensor `between` estimates among them. */
export async function historyOf({ name, task }, measurements, between, which) {
  const path = `v1/models/${name}/history`;
  const read = async (query) => (await get(path, { ...which, ...query })).rows;
  if (task !== "sensor") return read({ rows: measurements });
  // With a `trend`, measurements go before logged answers, of which there may be one a second.
  const rows = await read({ rows: measurements + 1, trend: 1 });
  return between ? read({ start: rows[0]?.time, rows: 2 * (measurements + between), trend: between }) : rows;
}

/** The rows that the line of predictions goes through, with an empty one in each outage. */
export function predictedIn(rows) {
  // A measurement that was tuned on has no prediction, which is no gap in the line; a bad estimate is one.
  const judged = rows.filter((row) => row.value != null || row.quality === "bad");
  // From tuning on there is an estimate for each row of inputs, so a far shorter pause is an outage.
  const tuned = Math.max(0, judged.findIndex((row) => row.quality) - 1);
  return [...brokenAtGaps(judged.slice(0, tuned + 1)), ...brokenAtGaps(judged.slice(tuned)).slice(1)];
}
