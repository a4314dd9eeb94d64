// Keeps what is on the screen current, and makes it plain when it no longer is.
import { get, ifGone, now, same } from "./api.js";
import { fill, h, refill } from "./dom.js";
import { age, elapsed } from "./format.js";
import { problem } from "./parts.js";
import { every, showAgain, visit } from "./visit.js";
import { mayPass } from "./wording/refusals.js";

const PATIENCE_SECONDS = 4;
const FOLLOW_SECONDS = 2;
const pulses = new WeakMap();

/** The frame shows this while the service is silent. */
export const silence = h(".silence", { role: "alert" });

/**
 * Shows `content`, and runs `step` now and after each pause, until it returns false. Once its answer is overdue, the
 * content is dead. The element's `now()` runs the step out of turn.
 */
export function watched(seconds, step, ...content) {
  const [note, body] = [h(".stack"), h(".stack.body", content)];
  const pulse = { seconds, note, heard: Date.now() };

  async function beat() {
    pulse.ended = (await step()) === false;
    return !pulse.ended;
  }

  function report(error) {
    // One lost request is no news. A refusal is an answer, and nothing that came before it still holds.
    pulse.failure = error;
    body.hidden = Boolean(error) && (body.hidden || !mayPass(error));
    if (!error || !mayPass(error)) pulse.heard = Date.now();
    tick();
  }

  const element = Object.assign(h(".stack.watched", note, body), { now: every(seconds, beat, report) });
  pulses.set(element, pulse);
  return element;
}

/** An element that is kept filled with what `build` gives: text, links and buttons, but no fields or charts. */
export function live(seconds, build) {
  const [content, signal] = [h(".stack"), visit()];
  async function step() {
    const built = await build();
    if (!signal.aborted) refill(content, built);
  }
  return watched(seconds, step, content);
}

const isBeingUsed = () => document.querySelector("dialog[open], main [data-edited], main form[aria-busy]");

/** Shows the page again when what `read` gives is no longer `seen`, but never under someone's hands. */
export function followWith(read, seen) {
  const news = h(
    ".notice.info.spread",
    { role: "status" },
    "This has been changed elsewhere since you opened it.",
    h("button", { type: "button", onclick: () => showAgain() }, "Show the change"),
  );
  const place = h(".stack");
  async function look() {
    if (same(await read(), seen)) return void fill(place);
    if (!isBeingUsed()) return showAgain({ quietly: true });
    if (!news.isConnected) fill(place, news);
  }
  return Object.assign(watched(FOLLOW_SECONDS, look, place), { look });
}

/** Follows the thing at `path`, which the page was built from as `seen`. Only what `pick` takes of it counts. */
export const follow = (path, seen, pick = (thing) => thing) =>
  followWith(() => get(path).then(pick, ifGone), pick(seen));

/** "3 minutes ago", which goes on counting whether or not the service answers. */
export const ago = (time) => h("time.age", { datetime: time }, age((now() - Date.parse(time)) / 1000));

function tick() {
  const watching = [...document.querySelectorAll(".watched")].filter((element) => !pulses.get(element).ended);
  const quietFor = (element) => (Date.now() - pulses.get(element).heard) / 1000;
  const isOverdue = (element) => quietFor(element) > pulses.get(element).seconds + PATIENCE_SECONDS;
  const quiet = Math.min(...watching.map(quietFor));
  const silent = quiet > PATIENCE_SECONDS && watching.some(isOverdue);
  for (const element of watching) {
    const { note, failure } = pulses.get(element);
    const dead = element.classList.toggle("dead", silent || isOverdue(element));
    const last = dead && h("p.last-heard", `Not current: the last answer came ${age(quietFor(element))}.`);
    refill(note, failure && !mayPass(failure) ? problem(failure) : element.lastChild.textContent && last);
  }
  const cause = watching.map((element) => pulses.get(element).failure).find(Boolean);
  const words = `No answer from the service for ${elapsed(quiet)}. Nothing on this page is current.`;
  refill(silence, silent && [h("strong", words), cause?.status && ` ${cause.message}`]);
  for (const time of document.querySelectorAll("time.age")) refill(time, ago(time.dateTime).textContent);
}

// Not tied to a visit: a page stays in view while the next one loads, however long that takes.
setInterval(tick, 1000);
document.addEventListener("visibilitychange", tick);
addEventListener("input", ({ target }) => target.closest("form")?.setAttribute("data-edited", ""));
addEventListener("reset", ({ target }) => target.removeAttribute("data-edited"));
