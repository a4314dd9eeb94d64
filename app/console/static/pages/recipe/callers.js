// What a new version would ask of those who call the live one.
import { get } from "../../lib/api.js";
import { count, duration, listed } from "../../lib/format.js";
import { affected, ask } from "../../lib/forms.js";

/** Sentences on how `next` differs for callers from `live`. Each has a `dataset` and a full `recipe`. */
export function changesForCallers(live, next) {
  const [before, after] = [live, next].map(({ recipe }) => recipe.features ?? []);
  const [added, dropped] = [
    after.filter((name) => !before.includes(name)),
    before.filter((name) => !after.includes(name)),
  ];
  const [old, now] = [live, next].map(({ recipe }) => recipe.task);
  const differs = (name) => (now[name] ?? 0) !== (old[name] ?? 0);
  return [
    added.length > 0 && `Callers and feeds must also send ${listed(added)}.`,
    dropped.length > 0 && `It no longer uses ${listed(dropped)}.`,
    live.dataset !== next.dataset && `It follows the dataset ${next.dataset}, in place of ${live.dataset}.`,
    now.steps < old.steps && `It forecasts only ${count(now.steps, "period")} ahead, in place of ${old.steps}.`,
    differs("period_seconds") && "Its periods may have another length.",
    differs("horizon_seconds") && `Its estimates look ${duration(now.horizon_seconds ?? 0)} ahead.`,
  ].filter(Boolean);
}

export async function liveVersion(name) {
  const { live } = await get(`v1/models/${name}`);
  return get(`v1/models/${name}/versions/${live}`);
}

/** Runs `start`, but first asks if `changes` may reach the callers of `name`. */
export function afterWarning(name, changes, start) {
  if (!changes.length) return start();
  const content = affected("Once the new version is live:", changes);
  return ask(
    { question: `Change what callers of ${name} can rely on?`, content, yes: "Tune all the same", look: "" },
    start,
  );
}
