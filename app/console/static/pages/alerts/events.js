// What alerts have raised and cleared, and who has seen it.
import { all, get, post } from "../../lib/api.js";
import { localClock } from "../../lib/clock.js";
import { h } from "../../lib/dom.js";
import { count, listed, number } from "../../lib/format.js";
import { affected, ask, button, field, input, select } from "../../lib/forms.js";
import { ago, live } from "../../lib/live.js";
import { badge, card, link, table, toast } from "../../lib/parts.js";
import { caller, can } from "../../lib/session.js";
import { plain } from "../../lib/wording/plain.js";

const MOST_OPEN_SHOWN = 5;
const PAGE = 50;

export const isUnseen = ({ state, acknowledged }) => state === "raised" && !acknowledged;

/** The events that are still open or that nobody has seen: the unseen first, and of those the open ones. */
export async function eventsInNeed(query) {
  const [open, unseen] = await Promise.all([
    all("v1/events", { ...query, open: true }),
    get("v1/events", { ...query, acknowledged: false, limit: 1000 }),
  ]);
  const each = new Map([...open, ...unseen.items].map((event) => [event.id, event]));
  const urgency = (event) => 2 * isUnseen(event) + event.open;
  return [...each.values()].sort((a, b) => urgency(b) - urgency(a) || Date.parse(b.recorded) - Date.parse(a.recorded));
}

function stateBadge(event) {
  if (event.state === "cleared") return badge("calm", "Cleared");
  if (!event.open) return badge(isUnseen(event) ? "uncertain" : "idle", "Raised, now over");
  return badge(isUnseen(event) ? "bad" : "uncertain", "Raised");
}

/** The dialog names the events, since the list behind it may have moved on by the time of the click. */
function acknowledge(events) {
  const note = input({ maxlength: 1000 });

  async function send() {
    const body = { note: note.value.trim() || null };
    const firsts = new Set();
    for (const { id } of events) {
      const { acknowledged } = await post(`v1/events/${id}/acknowledge`, body);
      if (acknowledged.who !== caller.name || acknowledged.note !== body.note) firsts.add(acknowledged.who);
    }
    if (firsts.size) toast(`${[...firsts].join(", ")} had already acknowledged this, and that stands.`, "info");
    else toast("Acknowledged.");
  }

  const question = `Acknowledge ${events.length === 1 ? events[0].alert : count(events.length, "event")}?`;
  const said = events.map(({ model, detail }) => `${model}: ${plain(detail)}`);
  const content = [affected("An alert stays raised until its cause is gone.", said), field("Note, if any", note)];
  ask({ question, content, yes: "Acknowledge", look: "" }, send);
}

function seen(event) {
  const { acknowledged } = event;
  if (isUnseen(event)) return can("write") ? button("Acknowledge", () => acknowledge([event])) : "Not acknowledged";
  return (
    acknowledged &&
    h("small", `Seen by ${acknowledged.who} `, ago(acknowledged.time), acknowledged.note && `: ${acknowledged.note}`)
  );
}

function undelivered({ deliveries }) {
  const names = deliveries.filter(({ state, error }) => state !== "delivered" && error).map(({ channel }) => channel);
  return names.length > 0 && h("strong", link("/alerts/channels", `It has not reached ${listed(names)}.`), " ");
}

/** The few that matter most, for the top of a page. */
export function openEvents(events) {
  const unseen = events.filter(isUnseen);
  const item = (event) =>
    h(
      isUnseen(event) && event.open ? "li.unseen-event" : "li",
      stateBadge(event),
      h(
        "p",
        link(`/models/${event.model}`, event.model),
        ": ",
        plain(event.detail),
        " ",
        undelivered(event),
        h("small", `${event.alert}, `, ago(event.time)),
      ),
      seen(event),
    );
  const actions = [
    events.length > MOST_OPEN_SHOWN &&
      link("/alerts/events?show=unseen", `${number(events.length - MOST_OPEN_SHOWN)} more`),
    unseen.length > 1 && can("write") && button(`Acknowledge all ${number(unseen.length)}`, () => acknowledge(unseen)),
  ];
  const list = h("ul.events", { "aria-label": "Open events" }, events.slice(0, MOST_OPEN_SHOWN).map(item));
  return events.length > 0 && card({ title: "Open events", actions }, list);
}

const DELIVERIES = { waiting: "waiting", delivered: "sent", failed: "not sent" };

function told({ deliveries, silenced }) {
  function each({ channel, state, error }) {
    const failure = state !== "delivered" && error && h("small.block", plain(error));
    return h("p", h(failure ? "span.likely" : "span", `${channel}: ${DELIVERIES[state]}`), failure);
  }
  return deliveries.length ? h("", deliveries.map(each)) : silenced && "Silenced";
}

const FILTERS = {
  all: ["All events", {}],
  open: ["Still open", { open: true }],
  unseen: ["Not acknowledged", { acknowledged: false }],
};

/** The events of all models, or of one, newest first. */
export function eventLog({ model, show, clock = localClock }) {
  let offset = 0;

  function turnTo(first) {
    offset = first;
    log.now();
  }

  const options = Object.entries(FILTERS).map(([name, [title]]) => [name, title]);
  const filter = select(options, show, { "aria-label": "Show", onchange: () => turnTo(0) });
  const columns = [
    ["When", ({ time }) => h("", clock.show(time), h("small.block", ago(time)))],
    ["State", stateBadge],
    ["Alert", (event) => h("", event.alert, !model && h("small.block", link(`/models/${event.model}`, event.model)))],
    ["What happened", ({ detail }) => plain(detail), "words wide"],
    ["Told", told, "words"],
    ["", seen, "words"],
  ];
  const log = live(3, async () => {
    const { items, next } = await get("v1/events", { model, ...FILTERS[filter.value][1], offset, limit: PAGE });
    const newer = offset > 0 && button("Newer", () => turnTo(Math.max(0, offset - PAGE)));
    return [
      items.length ? table("Events", columns, items, ".records") : h("p.muted", "There are no such events."),
      h(".row", newer, next != null && button("Older", () => turnTo(next))),
    ];
  });
  return card({ title: "Events", about: `Times are in ${clock.zone}.`, actions: filter }, log);
}
