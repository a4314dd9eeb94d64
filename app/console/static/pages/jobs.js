import { get } from "../lib/api.js";
import { localClock } from "../lib/clock.js";
import { h } from "../lib/dom.js";
import { duration } from "../lib/format.js";
import { live } from "../lib/live.js";
import { empty, heading, link, table } from "../lib/parts.js";
import { can } from "../lib/session.js";
import { statusBadge, versionFate, whatRan } from "./job/status.js";
import { tuneLink } from "./tune.js";

const PAGE = 50;

export async function jobsPage({ offset }) {
  const presets = await get("v1/presets");
  const columns = [
    ["Started", (job) => link(`/jobs/${job.id}`, localClock.show(job.created))],
    ["Model", (job) => job.model],
    ["Status", statusBadge],
    ["Target", (job) => job.recipe.target],
    ["Method", (job) => whatRan(job.recipe, presets), "words"],
    ["Took", (job) => duration(job.seconds), "number"],
    ["Result", versionFate],
  ];

  async function list() {
    const { items, next } = await get("v1/jobs", { limit: PAGE, offset });
    if (!items.length) return empty("Nothing has been tuned yet", "Each job and each comparison will be listed here.");
    const pages = h(
      ".row",
      offset && link("/jobs", "Newest jobs", ".button"),
      next && link(`/jobs?offset=${next}`, "Older jobs", ".button"),
    );
    return h("section.card", table("Jobs", columns, items, ".records"), pages);
  }

  const compare = can("admin") && link("/compare", "Compare methods", ".button");
  return [heading("Tuning", null, compare, tuneLink()), live(2, list)];
}
