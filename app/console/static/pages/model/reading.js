// A prediction in words. Its value, limits, version and quality all come from one answer.
import { h } from "../../lib/dom.js";
import { number, percent, sentence, toScale, withUnit } from "../../lib/format.js";
import { ago } from "../../lib/live.js";
import { badge } from "../../lib/parts.js";

const LIKELY = 0.5;

export const hasReason = ({ reasons }, wanted) => reasons.some(({ code }) => code === wanted);

/** Whether the number is about the past. One stale input among fresh ones does not make it so. */
export const isOld = ({ reasons }) => reasons.some(({ code, column }) => code === "stale" && !column);

export const isCurrent = (prediction) => prediction?.value != null && !isOld(prediction);

export const isLikely = (chance) => chance >= LIKELY;

/** Colour is kept for what needs someone, so a good value has none. */
export function qualityBadge(prediction) {
  if (hasReason(prediction, "plant_off")) return badge("idle", "Plant off");
  if (isOld(prediction)) return badge("uncertain", "Out of date");
  return badge(prediction.quality === "good" ? "calm" : prediction.quality, sentence(prediction.quality));
}

/** "above 12 mg/l", "below 2 mg/l" or "outside 2 to 12 mg/l"; null with no limit. */
export function beyond({ limit, lower_limit: lower }, unit) {
  if (limit == null && lower == null) return null;
  if (limit != null && lower != null) return withUnit(`outside ${number(lower)} to ${number(limit)}`, unit);
  return withUnit(limit != null ? `above ${number(limit)}` : `below ${number(lower)}`, unit);
}

export function chanceLine(chance, limits, unit, when = "") {
  const where = beyond(limits, unit);
  if (chance == null || !where) return null;
  const words = `${percent(chance)} chance ${where} ${when}`.trim();
  return isLikely(chance)
    ? h("p.chance.likely", h("span", { "aria-hidden": "true" }, "▲ "), words)
    : h("p.chance", words);
}

export const bigNumber = (text, unit) => h("p.value", text, unit && h("small", unit));

export const writerFor = ({ lower, upper }) => toScale(upper - lower);

/** `limits` is the answer that the prediction came in. `horizon` has a forecast's `chance` over all its steps. */
export function reading(prediction, limits, unit, horizon) {
  const { value, lower, upper, exceedance } = prediction;
  const write = writerFor(prediction);
  if (value == null) return h(".reading", h(".row", h("p.value.none", "No value"), qualityBadge(prediction)));
  if (isOld(prediction)) {
    const last = h(
      "p.muted",
      `Its last value was ${withUnit(write(value), unit)}, for a time `,
      ago(prediction.time),
      ".",
    );
    return h(".reading", h(".row", h("p.value.none", "No current value"), qualityBadge(prediction)), last);
  }
  return h(
    ".reading",
    h(".row", bigNumber(write(value), unit), qualityBadge(prediction)),
    h("p", `90% interval ${write(lower)} to ${write(upper)}`),
    horizon ? chanceLine(horizon.chance, limits, unit, horizon.words) : chanceLine(exceedance, limits, unit),
  );
}
