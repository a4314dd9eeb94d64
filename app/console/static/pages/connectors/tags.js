// The tags that a connector reads, with their live values.
import { h, refill } from "../../lib/dom.js";
import { carefulButton, input } from "../../lib/forms.js";
import { card, empty, link, table, toast } from "../../lib/parts.js";
import { can } from "../../lib/session.js";
import { showAgain } from "../../lib/visit.js";
import { entryOf, usersOf } from "../dataset/changes.js";
import { tuneLink } from "../tune.js";
import { interruption, sampleColumns, setEntries } from "./state.js";

const [SHOWN, MANY] = [200, 12];

function removeButton(context, column) {
  const { connector } = context;
  const consequence = async () => [
    `Its stored samples stay in ${connector.dataset}, and no more arrive.`,
    await usersOf(connector.dataset, column, `These models need ${column}, and will turn uncertain or bad:`),
    interruption(connector),
  ];
  return carefulButton("Remove", `Stop reading ${column}?`, consequence, async () => {
    await setEntries(context, "read", { [column]: null }, ({ results }) => ({
      results: results.filter((name) => name !== column),
    }));
    toast(`${column} is no longer read.`);
    showAgain({ quietly: true });
  });
}

export function tagsTab(context) {
  const { connector, whileLive } = context;
  const names = Object.keys(connector.read);
  if (!names.length) {
    const add = can("admin") && link(`/connectors/${connector.name}/add`, "Choose tags", ".button.primary");
    return empty("It reads no tag yet", "Each tag that it reads becomes a column of a dataset.", add);
  }
  const list = h(".stack");
  const search = input({
    type: "search",
    placeholder: "Search",
    "aria-label": "Search the tags",
    oninput: () => show(newest),
  });
  let newest;

  function show(current) {
    const sampleOf = (name) => entryOf((newest = current).tags, name);
    const isFaulty = (name) => Boolean(sampleOf(name)?.error);
    const found = names.filter((name) =>
      `${name} ${connector.read[name]}`.toLowerCase().includes(search.value.toLowerCase()),
    );
    // In a short list nothing moves under the pointer. In a long one, faults must not hide at its end.
    if (names.length > SHOWN) found.sort((one, other) => isFaulty(other) - isFaulty(one));
    const columns = [
      ["Column", (name) => h("", h("strong", name), connector.results.includes(name) && h("small", " lab result"))],
      ...sampleColumns("Value", sampleOf),
      ["Address", (name) => h("small", connector.read[name])],
      can("admin") && ["", (name) => h(".row", removeButton(context, name))],
    ];
    const rest =
      found.length > SHOWN && h("p.muted", `These are ${SHOWN} of ${found.length}, faults first. Search for others.`);
    refill(list, table("Tags", columns, found.slice(0, SHOWN), ".records.brief.steady"), rest);
  }

  const about = ["Stored in ", link(`/datasets/${connector.dataset}`, connector.dataset), "."];
  const actions = [names.length > MANY && search, tuneLink({ dataset: connector.dataset }, "Tune a model", "")];
  return card({ title: "Tags", about, actions }, whileLive(show, list));
}
