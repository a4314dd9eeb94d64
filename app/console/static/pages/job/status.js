// What jobs and fleets share: their status, and their settings in words.
import { h } from "../../lib/dom.js";
import { count, duration, percent, sentence } from "../../lib/format.js";
import { badge, facts } from "../../lib/parts.js";
import { term } from "../../lib/wording/plain.js";
import { designName } from "../recipe/designs.js";
import { TASKS } from "../recipe/settings.js";

const TONES = { queued: "idle", running: "info", succeeded: "calm", failed: "bad", cancelled: "idle" };

export function statusBadge({ status, progress }) {
  const hasProgress = status === "running" && progress != null;
  return badge(TONES[status], hasProgress ? `Running, ${percent(progress)}` : sentence(status));
}

export const progressBar = ({ finished, progress }) =>
  !finished && h("progress", { value: progress, "aria-label": "Progress" });

export const versionFate = ({ version, promoted }) =>
  version && `Version ${version}, ${promoted ? "went live" : "not promoted"}`;

export const isComparison = ({ compare }) => compare.length > 0;

export const whatRan = (recipe, presets) =>
  isComparison(recipe) ? `Comparison of ${recipe.compare.length + 1} methods` : designName(recipe, presets);

export function recipeFacts(recipe, presets) {
  const { task, features } = recipe;
  const durations = ["label_delay_seconds", "horizon_seconds", "period_seconds"].filter((name) => task[name]);
  return facts([
    ["Kind of model", TASKS[task.kind][0]],
    ["Method", designName(recipe, presets)],
    recipe.optimizer && ["Optimizer", recipe.optimizer],
    task.steps && [term("steps"), task.steps],
    ...durations.map((name) => [term(name), duration(task[name])]),
    task.holidays && ["Holidays", task.holidays],
    ["Error minimised", recipe.metric.toUpperCase()],
    [term("test_fraction"), percent(recipe.test_fraction)],
    [term("budget_seconds"), duration(recipe.budget_seconds)],
    features?.length > 0 && [count(features.length, "input"), features.join(", ")],
  ]);
}
