// One version of a model, with what every view of it needs.
import { get, ifGone, queryText } from "../../lib/api.js";
import { clockOf } from "../../lib/clock.js";
import { titled } from "../../lib/format.js";
import { follow } from "../../lib/live.js";
import { unitOf } from "../dataset/tables.js";
import { historyOf } from "./history.js";

export const KINDS = { sensor: "soft sensor", forecast: "forecast", table: "table model" };

export async function subjectOf(model, number = model.live) {
  const path = `v1/models/${model.name}`;
  const version = await get(`${path}/versions/${encodeURIComponent(number)}`);
  // A table model outlives its dataset.
  const dataset = await get(`v1/datasets/${version.dataset}`).catch(ifGone);
  const unit = unitOf(dataset, model.target);
  // Unless another version is asked for, requests name none, and so get what callers get.
  const which = version.version === model.live ? {} : { version: version.version };
  const following = follow(path, model);

  /** Asks the model. An answer from another version or limit than the page shows is a reason to show the page anew. */
  async function answer(route, query) {
    const found = await get(`${path}/${route}`, { ...which, ...query });
    const isAsShown = ["limit", "lower_limit"].every((name) => (found[name] ?? null) === model[name]);
    if (found.version !== version.version || !isAsShown) await following.look();
    return found;
  }

  return {
    ...{ model, version, dataset, path, unit, which, following, answer },
    clock: clockOf(dataset),
    quantity: titled(model.target, unit),
    tabPath: (tab) => `/models/${model.name}/${tab}${queryText(which)}`,
    history: (measurements, between) => historyOf(model, measurements, between, which),
    health: () => get(`${path}/health`),
  };
}
