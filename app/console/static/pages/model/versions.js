import { all, get, put } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { number } from "../../lib/format.js";
import { affected, carefulButton } from "../../lib/forms.js";
import { badge, card, link, table, toast } from "../../lib/parts.js";
import { can } from "../../lib/session.js";
import { showAgain } from "../../lib/visit.js";
import { refusal } from "../../lib/wording/refusals.js";
import { changesForCallers } from "../recipe/callers.js";
import { designName } from "../recipe/designs.js";
import { scoreColumns } from "./accuracy.js";

export function promoteButton(model, candidate) {
  const [path, { version }] = [`v1/models/${model.name}`, candidate];

  async function consequence() {
    const changes = changesForCallers(await get(`${path}/versions/${model.live}`), candidate);
    return [`Within a second, every caller gets it in place of version ${model.live}.`, affected("For them:", changes)];
  }

  async function promote() {
    if (![model.live, version].includes((await get(path)).live)) throw refusal({ code: "changed_meanwhile" });
    await put(`${path}/live`, { version });
    toast(`Version ${version} is live.`);
    showAgain();
  }

  const text = version > model.live ? "Promote" : "Roll back";
  return can("admin") && carefulButton(text, `Make version ${version} live?`, consequence, promote, "");
}

export async function versionsTab({ model, path, clock, unit }) {
  const [versions, presets] = await Promise.all([all(`${path}/versions`), get("v1/presets")]);
  versions.reverse();
  const columns = [
    ["Version", ({ version }) => link(`/models/${model.name}/accuracy?version=${version}`, `Version ${version}`)],
    ["", (own) => (own.version === model.live ? badge("info", "Live") : promoteButton(model, own))],
    [
      "Tuned",
      ({ job, created }) =>
        job.startsWith("import-") ? `${clock.show(created)}, imported` : link(`/jobs/${job}`, clock.show(created)),
    ],
    ["Method", ({ recipe }) => designName(recipe, presets)],
    ["Inputs", ({ recipe }) => h("span", { title: recipe.features.join(", ") }, recipe.features.length), "number"],
    ["Test rows", ({ scores }) => number(scores.rows), "number"],
    ...scoreColumns(versions[0].scores.rmse, unit),
  ];
  const about = "Each has the scores of its own test rows, so those tuned on different data compare only roughly.";
  return card({ title: "Versions", about }, table("Versions", columns, versions, ".records"));
}
