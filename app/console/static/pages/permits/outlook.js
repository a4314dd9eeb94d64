// Where each of a model's permits stands, and where it will end.
import { get } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { count, number, percent, toScale, withUnit } from "../../lib/format.js";
import { ago, live } from "../../lib/live.js";
import { badge, empty, facts } from "../../lib/parts.js";
import { can } from "../../lib/session.js";
import { doubtList } from "../model/doubts.js";
import { bigNumber, isLikely, qualityBadge } from "../model/reading.js";
import { permitButtons, permitFormButton } from "./form.js";

const AT_RISK = 0.2;

/** As [tone, words], worst first. */
const STANDINGS = {
  broken: ["bad", "Broken"],
  likely: ["bad", "Likely to be broken"],
  risk: ["uncertain", "At risk"],
  unknown: ["idle", "No outlook"],
  course: ["calm", "On course"],
  met: ["calm", "Met"],
};

function standingOf({ state, exceedance }) {
  if (state !== "open") return state;
  if (exceedance == null) return "unknown";
  return isLikely(exceedance) ? "likely" : exceedance >= AT_RISK ? "risk" : "course";
}

const limitsOf = ({ limit, lower_limit: lower, allowed }) =>
  (allowed == null ? [lower, limit] : [allowed]).filter((end) => end != null);

/** The final figure's interval, the figure so far and the limits, on one scale. */
function gauge({ permit, value, lower, upper, so_far: soFar }) {
  const limits = limitsOf(permit);
  const marks = [lower, upper, soFar, ...limits].filter((mark) => mark != null);
  const [low, high] = [Math.min(...marks), Math.max(...marks)];
  const at = (mark) => 12 + 76 * (high > low ? (mark - low) / (high - low) : 0.5);
  const pin = (look, mark, text) =>
    mark != null && h(`span.${look}`, { style: `left: ${at(mark)}%` }, text && h("small", text));
  return h(
    ".gauge",
    { "aria-hidden": "true" },
    h("span.interval", { style: `left: ${at(lower)}%; right: ${100 - at(upper)}%` }),
    pin("expected", value),
    pin("so-far", soFar, "So far"),
    limits.map((limit) => pin("limit", limit, `Limit ${number(limit)}`)),
  );
}

function whatItTakes({ permit, state, unit, pending, remaining, remaining_limit: under, remaining_lower_limit: over }) {
  if (state !== "open" || (under == null && over == null)) return null;
  const rest = `the ${count(pending + remaining, "result")} still to come`;
  if (permit.statistic === "count") return `Of ${rest}, ${number(under)} may be outside the limit.`;
  const bounds = [over != null && `above ${number(over)}`, under != null && `below ${number(under)}`].filter(Boolean);
  return `To keep it, ${rest} must average ${withUnit(bounds.join(" and "), permit.statistic === "mean" && unit)}.`;
}

/** Results come late, so a period that is over may be broken only now. */
function periodBefore({ previous, unit }, { clock }) {
  if (!previous) return null;
  const [tone, words] = STANDINGS[standingOf(previous)];
  const figure = previous.value ?? previous.so_far;
  const span = `The period from ${clock.show(previous.start)}${figure == null ? "" : `: ${withUnit(number(figure), unit)}`}`;
  return h(".row", badge(tone, words), h("p", span));
}

const rankOf = (outlook) =>
  Math.min(
    ...[outlook, outlook.previous].filter(Boolean).map((own) => Object.keys(STANDINGS).indexOf(standingOf(own))),
  );

function permitCard([name, outlook], subject) {
  const { description, unit, start, end, value, lower, upper, exceedance, state } = outlook;
  const [tone, words] = STANDINGS[standingOf(outlook)];
  const write = outlook.permit.statistic === "count" ? number : toScale(upper - lower);
  const isOpen = state === "open";
  return h(
    `article.card.permit.${Object.values(STANDINGS)[rankOf(outlook)][0]}`,
    { "aria-label": name },
    h("header.spread", h("", h("h2", name), h("small", description)), h(".row", permitButtons(subject, name))),
    h(
      ".reading",
      value != null && h("small", state === "met" ? "It ends at" : "It is expected to end at"),
      h(
        ".row",
        value == null
          ? h("p.value.none", outlook.quality === "bad" ? "No figure" : "No sample is due")
          : bigNumber(write(value), unit),
        badge(tone, words),
        outlook.quality !== "good" && qualityBadge(outlook),
      ),
      upper > lower && h("p", `90% interval ${write(lower)} to ${write(upper)}`),
      isOpen && exceedance != null && h("p.chance", `${percent(exceedance)} chance of breaking the permit`),
    ),
    value != null && gauge(outlook),
    whatItTakes(outlook) && h("p", whatItTakes(outlook)),
    facts([
      ["So far", outlook.so_far == null ? "No result yet" : withUnit(write(outlook.so_far), unit)],
      ["Results", number(outlook.results)],
      outlook.pending > 0 && ["At the lab", number(outlook.pending)],
      ["Still to sample", number(outlook.remaining)],
    ]),
    h("small", `${subject.clock.show(start)} to ${subject.clock.show(end)} (${subject.clock.zone}) · ends `, ago(end)),
    periodBefore(outlook, subject),
    doubtList(outlook, subject),
  );
}

export function permitsTab(subject) {
  const add = can("admin") && subject.dataset && permitFormButton(subject);
  if (!Object.keys(subject.model.permits).length) {
    const text =
      "A permit limits a figure over a period, such as the monthly mean. This page then says where that figure will end.";
    return empty("No permit yet", text, add);
  }

  return [
    h(".spread", h("p.muted", "For the period under way, from the results so far and the model's estimates."), add),
    live(5, async () => {
      const outlooks = Object.entries(await get(`${subject.path}/permits`)).sort(
        ([, a], [, b]) => rankOf(a) - rankOf(b),
      );
      return h(".halves", ...outlooks.map((entry) => permitCard(entry, subject)));
    }),
  ];
}
