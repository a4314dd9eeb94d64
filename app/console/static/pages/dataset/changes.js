// What all changes to a dataset share: who may make them, whom they reach, and that none undoes another.
import { all, change, get, same } from "../../lib/api.js";
import { affected } from "../../lib/forms.js";
import { link } from "../../lib/parts.js";
import { can } from "../../lib/session.js";
import { refusal } from "../../lib/wording/refusals.js";

export const mayChange = (dataset) => can("admin") && !dataset.read_only;

export const mayWrite = (dataset) => can("write") && !dataset.read_only;

export const entryOf = (entries, column) => (Object.hasOwn(entries, column) ? entries[column] : null);

/** Sets one column's entry in a field such as `ranges`, unless someone else has changed that entry. */
export const setEntry = ({ dataset, path }, field, column, value) =>
  change(path, (current) => {
    const [seen, now] = [dataset, current].map((settings) => entryOf(settings[field], column));
    if (!same(now, seen) && !same(now, value)) throw refusal({ code: "changed_meanwhile" });
    return { [field]: { [column]: value } };
  });

/** Replaces one column's list in a field such as `resets` by what `edit` makes of it as it is now. */
export const editList = ({ path }, field, column, edit) =>
  change(path, (current) => ({ [field]: { [column]: edit(entryOf(current[field], column) ?? []) } }));

const modelLink = (name) => link(`/models/${name}`, name);

/** For a dialog: the models that a change reaches. */
export async function followers({ path }) {
  const { models = [] } = await get(`${path}/dependents`);
  return affected("These models follow the change at once:", models.map(modelLink));
}

/** For a dialog: `sentence`, and the models that use a column of the dataset of this name. */
export async function usersOf(dataset, column, sentence) {
  const models = (await all("v1/models")).filter((model) => model.dataset === dataset);
  const versions = await Promise.all(models.map(({ name, live }) => get(`v1/models/${name}/versions/${live}`)));
  const users = versions.filter(({ recipe }) => recipe.target === column || recipe.features.includes(column));
  return affected(
    sentence,
    users.map(({ model }) => modelLink(model)),
  );
}
