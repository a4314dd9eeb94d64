// The pieces that pages are made of.
import { fill, h } from "./dom.js";
import { isAbandoned, pause, showAgain, visit } from "./visit.js";
import { plain } from "./wording/plain.js";
import { AGAIN, mayPass } from "./wording/refusals.js";

const SIGNS = { good: "✓", uncertain: "▲", bad: "✕", info: "●", idle: "○", calm: "✓" };
const RETRY_SECONDS = 3;

/** Each tone has a sign of its own, so that colour is never the only clue. */
export const badge = (tone, text) => h(`span.badge.${tone}`, h("span", { "aria-hidden": "true" }, SIGNS[tone]), text);

export const link = (path, text, look = "") => h(`a${look}`, { href: `#${path}` }, text);

/** Backticks mark commands. */
export const prose = (text) => text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? h("code", part) : part));

export const notice = (tone, ...content) => h(`.notice.${tone}`, content);

function wayForward([path, text]) {
  return path === AGAIN ? h("button", { type: "button", onclick: showAgain }, text) : link(path, text, ".button");
}

export const problem = (error) =>
  error && h(".notice.bad.spread", { role: "alert" }, h("p", prose(error.message)), error.way && wayForward(error.way));

/** Why a page could not be built. If the cause may pass, the page is tried again, since nobody tends a wall screen. */
export function failedPage(error) {
  const signal = visit();
  if (!mayPass(error)) return problem(error);
  pause(RETRY_SECONDS).then(() => signal.aborted || showAgain({ quietly: true }));
  return [problem(error), h("p.muted", "This page keeps trying.")];
}

/** A handler that shows a failure in `element`, and clears it when called with null. */
export const reportIn = (element) => (error) => {
  if (!error || !isAbandoned(error)) fill(element, problem(error));
};

/** The service's notes. Those that differ only in their names and numbers are folded under the first. */
export function notes(lines) {
  const shape = (line) => line.replace(/(?<!\w)'.*?'(?!\w)|".*?"|\d[\d.,]*/g, "").replace(/s\b|[\s,]/g, "");
  const item = (line) => h("li", prose(plain(line)));
  const folded = ([first, ...rest]) =>
    h("li", prose(plain(first)), h("details", h("summary", `${rest.length} more like this`), h("ul", rest.map(item))));
  const groups = [...Map.groupBy(lines.filter(plain), shape).values()];
  return groups.length > 0 && h("ul.notes", ...groups.map((like) => (like.length > 2 ? folded(like) : like.map(item))));
}

export const heading = (title, about, ...actions) =>
  h("header.spread", h("", h("h1", { tabindex: -1 }, title), about && h("p.muted", about)), h(".row", actions));

export const card = ({ title, about, actions }, ...content) =>
  h(
    "section.card",
    h("header.spread", h("", h("h2", title), about && h("p", h("small", about))), h(".row", actions)),
    content,
  );

export const empty = (title, text, ...actions) => h("section.card.empty", h("h2", title), h("p", text), actions);

export const facts = (pairs) =>
  h(
    "dl.facts",
    pairs.filter(Boolean).map(([term, value]) => h("", h("dt", term), h("dd", value))),
  );

/**
 * Each column is [title, cell of a row, look]. The look "number" aligns right, and "words" wraps.
 * On a phone, a table with the look ".records" shows each row as a block, so that nothing lies off the screen.
 */
export function table(label, columns, rows, look = "") {
  const shown = columns.filter(Boolean);
  const head = shown.map(([title, , look]) => h("th", { scope: "col", class: look }, title));
  const body = rows.map((row) =>
    h(
      "tr",
      shown.map(([title, cell, look]) => h("td", { class: look, "data-title": title.textContent ?? title }, cell(row))),
    ),
  );
  const content = h("table", { "aria-label": label }, h("thead", h("tr", head)), h("tbody", body));
  return h(`.scroll${look}`, { tabindex: 0 }, content);
}

export function bar(share, text) {
  const length = h(share < 0 ? "i.negative" : "i", { style: `width: ${100 * Math.abs(share || 0)}%` });
  return h(".bar", h("span", length), h("span", text));
}

/** What `build` gives, or else why it failed, so that the rest of the page stays usable. */
export async function orProblem(build) {
  try {
    return await build();
  } catch (error) {
    if (isAbandoned(error)) throw error;
    return failedPage(error);
  }
}

/** `views` is {name: [title, build]}. Shows the links to all of them, and the one that is asked for. */
export async function tabs(pathOf, views, asked, ...context) {
  const offered = Object.entries(views).filter(([, view]) => view);
  const [current, [, build]] = offered.find(([name]) => name === asked) ?? offered[0];
  const links = offered.map(([name, [title]]) =>
    h("a", { href: `#${pathOf(name)}`, "aria-current": name === current && "page" }, title),
  );
  return [h("nav", { "aria-label": "Sections" }, links), await orProblem(() => build(...context))];
}

export const toasts = h(".toast", { "aria-live": "polite" });

export function toast(text, tone = "good") {
  const shown = notice(tone, prose(text));
  fill(toasts, shown);
  setTimeout(() => shown.remove(), tone === "good" ? 5000 : 15_000);
}

export function copyable(text) {
  const block = h("pre", { tabindex: 0 }, text);
  function copy() {
    // navigator.clipboard is missing on plain HTTP, which is how most plants serve.
    getSelection().selectAllChildren(block);
    if (document.execCommand("copy")) toast("Copied.");
  }
  return { block, button: h("button", { type: "button", onclick: copy }, "Copy") };
}
