import { get, now, remove, same, save } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { listed, sentence } from "../../lib/format.js";
import * as forms from "../../lib/forms.js";
import { card, link, toast } from "../../lib/parts.js";
import { go, showAgain } from "../../lib/visit.js";
import { term } from "../../lib/wording/plain.js";
import { followers } from "./changes.js";
import { typesCard } from "./rules/columns.js";

const { affected, ask, field } = forms;
const DAY = 86_400_000;

// For each kind of thing that needs a dataset: where it is shown, and what becomes of it.
const DEPENDENTS = {
  models: ["models", "These models lose their data. Sensors and forecasts stop answering:"],
  counts: ["datasets", "These counts are left with nothing to count:"],
  connectors: ["connectors", "These connectors have nowhere to store their tags:"],
  fleets: ["fleets", "These fleets can no longer be tuned:"],
};

function consequences({ dataset, clock }, wanted) {
  const cutoff = wanted.keep_days && clock.show(now() - DAY * wanted.keep_days);
  const all = {
    timezone: dataset.local_times
      ? `Every stored time that stated no offset moves, since it is read in ${wanted.timezone ?? "UTC"} from now on.`
      : `No stored time moves. Times are shown, and read from files, in ${wanted.timezone ?? "UTC"} from now on.`,
    key_column: wanted.key_column
      ? `Rows that share ${wanted.key_column} become one, and each cell shows its newest value.`
      : "Every row that was ever sent is shown, repeats and corrected ones too.",
    keep_days: cutoff
      ? h(
          "p",
          h("strong", `Rows from before ${cutoff} are deleted for good,`),
          " and from now on each row at that age.",
        )
      : "No more rows are deleted.",
  };
  return Object.entries(all).filter(([name]) => wanted[name] !== dataset[name]);
}

function readingCard(context) {
  const { dataset, path } = context;
  const zone = forms.zoneSelect(dataset.timezone, !dataset.timezone && ["", "Not set"]);
  const key = forms.select(
    [["", "Nothing: keep every row"], ...dataset.columns.map(({ name }) => name)],
    dataset.key_column,
  );
  const days = forms.numberInput({ value: dataset.keep_days, min: 1, max: 36_600, placeholder: "All" });

  async function review() {
    const wanted = {
      timezone: zone.value || null,
      key_column: key.value || null,
      keep_days: forms.numberIn(days) ?? null,
    };
    const changes = consequences(context, wanted);
    if (!changes.length) return toast("Nothing was changed.");
    const deletes = wanted.keep_days && wanted.keep_days !== dataset.keep_days;
    const content = [...changes.map(([, text]) => text), await followers(context)];
    const answer = deletes ? { yes: "Save and delete older rows" } : { yes: "Save", look: "" };
    ask({ question: `Change ${dataset.name}?`, content, ...answer }, async () => {
      await save(path, dataset, wanted);
      toast(`Saved ${listed(changes.map(([name]) => `“${term(name)}”`))}.`);
      showAgain();
    });
  }

  const fields = h(
    ".fields",
    field(term("timezone"), zone, "For times that state no offset."),
    field(term("key_column"), key, "Each cell keeps its newest value."),
    dataset.time_column && field(term("keep_days"), days, "Older rows are deleted for good."),
  );
  return card({ title: "Reading and keeping" }, forms.form(review, fields, h(".row", forms.submit("Save"))));
}

export function deleteCard(name, path) {
  const loss = "All its rows are deleted for good.";

  async function review() {
    const named = await get(`${path}/dependents`);
    const lists = Object.entries(named).map(([kind, names]) => {
      const [section, fate] = DEPENDENTS[kind] ?? [kind, `${sentence(kind)} that need it:`];
      const links = names.map((each) => link(`/${section}/${each}`, each));
      return affected(fate, links);
    });
    ask({ question: `Delete ${name}?`, content: [loss, ...lists], yes: "Delete dataset" }, async () => {
      // Only what was named may be stopped.
      if (!same(await get(`${path}/dependents`), named)) {
        throw new Error("What needs this dataset has changed meanwhile. Go back and try again, to see the new list.");
      }
      await remove(path, { force: lists.some(Boolean) });
      toast(`Deleted ${name}.`);
      go("/datasets");
    });
  }

  return card({ title: "Delete", about: loss, actions: forms.button("Delete dataset", review, ".danger") });
}

export function settingsTab(context) {
  const { dataset, path } = context;
  return [!dataset.read_only && [readingCard(context), typesCard(context)], deleteCard(dataset.name, path)];
}
