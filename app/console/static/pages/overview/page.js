// Every model at a glance. As in ISA-101, what is sound is grey, and colour is kept for what needs someone.
import { all, get, queryText } from "../../lib/api.js";
import { h, refill } from "../../lib/dom.js";
import { count, number } from "../../lib/format.js";
import { input } from "../../lib/forms.js";
import { followWith, watched } from "../../lib/live.js";
import { empty, heading, link, notice } from "../../lib/parts.js";
import { eventsInNeed, openEvents } from "../alerts/events.js";
import { noData, uploadLink } from "../datasets.js";
import { tuneLink } from "../tune.js";
import { backgrounds } from "./background.js";
import { worstFirst } from "./concern.js";
import { cell, tile } from "./tiles.js";

const MOST_TILES = 12;
const MOST_MODELS = 10_000;
const UNATTENDED =
  "No value here is being kept current, and no alert can be raised. The service's engine has stopped, or its database cannot be reached. Tell whoever runs it.";

function matching(answers, search) {
  const words = search.toLowerCase().split(/\s+/);
  return answers.filter(({ model, target, dataset, fleet, concerns }) => {
    const text = [model, target, dataset, fleet, ...concerns.map(({ words }) => words)].join(" ").toLowerCase();
    return words.every((word) => text.includes(word));
  });
}

/** Whatever needs someone comes first, from any fleet. Each group is [title, answers]. */
function grouped(answers) {
  const { needy = [], sound = [] } = Object.groupBy(answers, ({ concerns }) => (concerns.length ? "needy" : "sound"));
  const fleets = Map.groupBy(sound, ({ fleet }) => fleet ?? "");
  const sizes = Map.groupBy(answers, ({ fleet }) => fleet);
  const title = (fleet) => [
    "Fleet ",
    link(`/fleets/${fleet}`, fleet),
    h("small", ` ${number(fleets.get(fleet).length)} of ${number(sizes.get(fleet).length)} are sound`),
  ];
  const rest = [...fleets.keys()].sort().map((fleet) => [fleet ? title(fleet) : "Sound", fleets.get(fleet)]);
  return [["Needs attention", needy], ...rest].filter(([, some]) => some.length);
}

function summary(answers, shown) {
  const needy = answers.filter(({ concerns }) => concerns.length).length;
  const state = needy ? `${number(needy)} ${needy === 1 ? "needs" : "need"} attention` : "none needs attention";
  const narrowed = shown.length < answers.length && ` The search finds ${number(shown.length)}.`;
  return [`${count(answers.length, "model")}, of which ${state}.`, narrowed];
}

const hasModels = async () => (await get("v1/models", { limit: 1 })).items.length > 0;

async function firstSteps() {
  const next = empty("No model yet", "Your data is here. Choose what to predict from it.", tuneLink());
  return [heading("Overview"), followWith(hasModels, false), (await all("v1/datasets")).length ? next : noData()];
}

export async function overviewPage(query) {
  if (!(await hasModels())) return firstSteps();
  const isWall = "wall" in query;
  const pathOf = (wall) => `/models${queryText({ search: search.value || null, wall: wall ? 1 : null })}`;
  const search = input({
    type: "search",
    value: query.search,
    placeholder: "Search",
    "aria-label": "Search the models",
    oninput: narrow,
  });
  const [status, alarms, board] = [h("p.muted", { role: "status" }), h(".stack"), h(".board")];
  const wallLink = link(pathOf(!isWall), isWall ? "Leave the wall view" : "Wall view", ".button");
  const background = backgrounds(draw);
  let answers = [];

  function draw() {
    const shown = matching(answers, search.value);
    const groups = grouped(shown);
    const deserves = ({ concerns, fleet }) => shown.length <= MOST_TILES || concerns.length || !fleet;
    const tiled = groups
      .flatMap(([, some]) => some)
      .filter(deserves)
      .slice(0, MOST_TILES);
    background.want(tiled);
    const group = ([title, some]) =>
      h(
        "section.stack.group",
        { style: `--models: ${some.length}` },
        h("h2", title),
        h(
          ".tiles",
          some.filter((own) => tiled.includes(own)).map((own) => tile(own, background.of(own))),
        ),
        h(".cells", some.filter((own) => !tiled.includes(own)).map(cell)),
      );
    refill(status, summary(answers, shown));
    refill(board, groups.map(group));
  }

  function narrow() {
    history.replaceState(null, "", `#${pathOf(isWall)}`);
    wallLink.href = `#${pathOf(!isWall)}`;
    draw();
  }

  async function refresh() {
    const [current, events] = await Promise.all([
      get("v1/current", { tables: true, limit: MOST_MODELS }),
      eventsInNeed(),
    ]);
    const isNeeded = current.items.some(({ task }) => task !== "table");
    answers = worstFirst(current.items, events);
    refill(alarms, isNeeded && !current.engine_running && notice("bad", UNATTENDED), openEvents(events));
    draw();
  }

  const actions = [search, wallLink, !isWall && [uploadLink(""), tuneLink()]];
  return h(
    isWall ? ".stack.overview.wall" : ".stack.overview",
    heading("Overview", null, actions),
    watched(2, refresh, status, alarms, board),
  );
}
