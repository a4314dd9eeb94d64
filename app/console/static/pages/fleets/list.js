import { all } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { number } from "../../lib/format.js";
import { live } from "../../lib/live.js";
import { badge, empty, heading, link, table } from "../../lib/parts.js";
import { can } from "../../lib/session.js";
import { statusBadge } from "../job/status.js";
import { TASKS } from "../recipe/settings.js";

const COLUMNS = [
  ["Name", ({ name }) => link(`/fleets/${name}`, h("strong", name))],
  ["Tuning", statusBadge],
  ["Kind", ({ task }) => TASKS[task][0]],
  ["Dataset", ({ dataset }) => link(`/datasets/${dataset}`, dataset)],
  ["Members", ({ counts }) => number(counts.total), "number"],
  ["", ({ counts }) => counts.failed > 0 && badge("bad", `${number(counts.failed)} failed`)],
];

export function fleetsPage() {
  async function list() {
    const fleets = await all("v1/fleets");
    if (fleets.length) return h("section.card", table("Fleets", COLUMNS, fleets, ".records"));
    return empty(
      "There are no fleets yet",
      "A fleet tunes one model for each of many columns, with the same settings.",
    );
  }
  const tune = can("admin") && link("/tune-fleet", "Tune a fleet", ".button.primary");
  return [heading("Fleets", null, tune), live(2, list)];
}
