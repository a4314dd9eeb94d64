import { all, get, post, queryText } from "../../lib/api.js";
import { localClock } from "../../lib/clock.js";
import { fill, h, refill } from "../../lib/dom.js";
import { NONE, duration, number, percent, sentence, toScale } from "../../lib/format.js";
import { carefulButton } from "../../lib/forms.js";
import { watched } from "../../lib/live.js";
import { bar, card, facts, heading, link, notes, notice, table } from "../../lib/parts.js";
import { can } from "../../lib/session.js";
import { plain } from "../../lib/wording/plain.js";
import { unitOf } from "../dataset/tables.js";
import { verdict } from "../model/verdict.js";
import { tuneAgainLink } from "../tune.js";
import { comparisonCard } from "./comparison.js";
import { convergence } from "./convergence.js";
import { isComparison, progressBar, recipeFacts, statusBadge, whatRan } from "./status.js";

function standings(searches) {
  const columns = [
    ["Search", ({ name }) => name],
    ["Candidates", ({ tried }) => number(tried), "number"],
    ["Best loss", ({ y }) => number(y.at(-1)), "number"],
  ];
  const about = "Their losses differ in kind, so they cannot be ranked by them.";
  return card({ title: "Searches", about }, table("Searches", columns, [...searches.values()]));
}

function leaderboard({ result: { leaderboard: entrants }, recipe }) {
  const loss = toScale(Math.min(...entrants.map((entrant) => entrant.loss)), 3);
  const columns = [
    ["Entrant", ({ name }) => name],
    ["Reached", ({ round }) => sentence(round)],
    [`Held-out ${recipe.metric.toUpperCase()}`, (entrant) => loss(entrant.loss), "number"],
    ["Share in the model", ({ weight }) => (weight ? bar(weight, percent(weight)) : h(".number", NONE)), "number"],
  ];
  const about = "Heats run on a few rows, and finals on all. None has seen the test rows.";
  return card({ title: "Leaderboard", about }, table("Leaderboard", columns, entrants));
}

/** The version that a job made, unless its model was deleted. A later model may have the same name and number. */
async function ownVersion(job) {
  const model = (await all("v1/models")).find(({ name }) => name === job.model);
  const version = model?.latest >= job.version && (await get(`v1/models/${job.model}/versions/${job.version}`));
  return version?.job === job.id ? { ...version, isLive: model.live === job.version } : null;
}

async function targetUnit({ dataset, recipe }) {
  const exists = (await all("v1/datasets")).some(({ name }) => name === dataset);
  return exists ? unitOf(await get(`v1/datasets/${dataset}`).catch(() => null), recipe.target) : null;
}

function fate(job, version) {
  const made = `Version ${job.version} ${job.promoted ? "went live" : "was saved, but did not go live"}.`;
  if (!version) return `${made} Its model has since been deleted.`;
  if (job.promoted === version.isLive) return made;
  return `${made} ${version.isLive ? "It is live now." : "Another version is live now."}`;
}

function cancelButton({ id, model }) {
  const consequence = "It ends at once and makes no version, so its work is lost. A live version goes on answering.";
  const cancel = () => post(`v1/jobs/${id}/cancel`);
  return can("admin") && carefulButton("Cancel job", `Cancel the tuning of ${model}?`, consequence, cancel);
}

const progressFacts = (job) =>
  facts([
    ["Status", statusBadge(job)],
    ["Started", localClock.show(job.created)],
    ["Time worked", duration(job.seconds)],
    ["Candidates tried", number(job.evaluations)],
    job.attempt > 1 && ["Attempt", job.attempt],
    !job.finished && ["Stage", job.status === "queued" ? "Waiting for a free worker" : (job.stage ?? "Starting")],
  ]);

export async function jobPage(id) {
  const [first, presets] = await Promise.all([get(`v1/jobs/${id}`), get("v1/presets")]);
  const { model, dataset, recipe } = first;
  const [actions, state, result] = [
    h(".row", !first.finished && cancelButton(first)),
    h(".stack"),
    h(".stack", { role: "status" }),
  ];
  const [curves, search, compared] = [convergence(id), h(".halves", { hidden: true }), h(".stack")];
  search.append(curves.element, standings(curves.searches));
  const compares = isComparison(recipe);

  async function finish(job) {
    const again = compares
      ? can("admin") && link(`/compare${queryText({ job: id })}`, "Compare again", ".button")
      : tuneAgainLink(job, "Tune again");
    if (!job.version) {
      fill(actions, again);
      const why = job.error
        ? notice("bad", plain(job.error))
        : notice("idle", "The job was cancelled, and made no version.");
      return fill(result, why, notes(job.notes));
    }
    const [version, unit] = await Promise.all([ownVersion(job), targetUnit(job)]);
    fill(
      actions,
      again,
      version && link(`/models/${model}?version=${job.version}`, "Open the model", ".button.primary"),
    );
    fill(
      result,
      h("strong", fate(job, version)),
      job.result && !compares && verdict(job.result, unit),
      notes(job.notes),
    );
    fill(compared, version?.comparison.length > 0 && comparisonCard(job, version, presets, unit));
    search.lastChild.replaceWith(job.result && !compares ? leaderboard(job) : standings(curves.searches));
    curves.element.hidden = !curves.searches.size;
    curves.suggest(job.result?.leaderboard[0]?.name);
    search.hidden = !job.result;
  }

  async function refresh() {
    const job = await get(`v1/jobs/${id}`);
    refill(state, progressFacts(job), progressBar(job));
    const more = await curves.catchUp();
    if (curves.searches.size && !result.hasChildNodes()) {
      search.hidden = false;
      search.lastChild.replaceWith(standings(curves.searches));
    }
    if (job.finished && !result.hasChildNodes()) await finish(job);
    return !job.finished || more;
  }

  const about = [`${recipe.target} from `, link(`/datasets/${dataset}`, dataset), ` · ${whatRan(recipe, presets)}`];
  return [
    heading(`${compares ? "Comparing methods for" : "Tuning"} ${model}`, about, actions),
    watched(0.7, refresh, h(".stack", h("section.card", state, result), compared, search)),
    card(
      { title: "What ran", about: compares && "The first method. The others had the same rows." },
      recipeFacts(recipe, presets),
    ),
  ];
}
