// Numbers and durations as people read them. Numbers are written as the browser's locale writes them.

export const NONE = "–";

const writer = (options) =>
  new Intl.NumberFormat(navigator.language, { signDisplay: "negative", numberingSystem: "latn", ...options }).format;
const [scientific, full] = [
  writer({ notation: "scientific", maximumFractionDigits: 2 }),
  writer({ maximumSignificantDigits: 10, useGrouping: false }),
];
const [whole, rounded] = [writer({ maximumFractionDigits: 0 }), writer({ maximumSignificantDigits: 4 })];
const isExtreme = (value) => value !== 0 && (Math.abs(value) >= 1e12 || Math.abs(value) < 1e-5);

export function number(value) {
  if (value == null) return NONE;
  return isExtreme(value) ? scientific(value) : Math.abs(value) >= 1000 ? whole(value) : rounded(value);
}

/** Writes numbers with one count of decimals: enough for `digits` digits of `size`. */
export function toScale(size, digits = 2) {
  if (!size || isExtreme(size)) return number;
  const decimals = Math.max(0, digits - 1 - Math.floor(Math.log10(Math.abs(size))));
  const write = writer({ minimumFractionDigits: decimals, maximumFractionDigits: decimals });
  return (value) => (value == null ? NONE : write(value));
}

/** A stored value, without the noise in a float's last digits. */
export const exact = (value) => (typeof value === "number" ? full(value) : value);

export const fixed = (value, decimals) =>
  value == null ? NONE : writer({ minimumFractionDigits: decimals, maximumFractionDigits: decimals })(value);

export function percent(share) {
  if (share == null) return NONE;
  if (share > 0 && share < 0.005) return "<1%";
  return share < 1 && share >= 0.995 ? ">99%" : `${whole(100 * share)}%`;
}

export const count = (amount, noun) => `${whole(amount)} ${noun}${amount === 1 ? "" : "s"}`;

export const withUnit = (text, unit) => (unit ? `${text} ${unit}` : text);

/** A name with its unit, unless it already ends in that. */
export function titled(name, unit) {
  const hasIt = () =>
    ` ${name.replace(/[()[\]（）]/g, " ").trim()}`.endsWith(` ${unit.replace(/[()[\]]/g, " ").trim()}`);
  return !unit || (name !== unit && hasIt()) ? name : `${name} (${unit})`;
}

export const listed = (names) => new Intl.ListFormat("en-GB").format(names);

export const sentence = (code) => code[0].toUpperCase() + code.slice(1).replaceAll("_", " ");

const SPANS = [
  [86400, "day"],
  [3600, "hour"],
  [60, "minute"],
  [1, "second"],
];

/** "5 days", "1 hour", "90 minutes" or "2.5 hours". */
export function duration(seconds) {
  const [size, unit] = SPANS.find(([size]) => seconds >= 2 * size || seconds === size) ?? SPANS.at(-1);
  const amount = seconds < 1 ? seconds : Number((seconds / size).toFixed(1));
  return `${number(amount)} ${unit}${amount === 1 ? "" : "s"}`;
}

/** A duration that is still running, in whole units. */
export function elapsed(seconds) {
  const [size, unit] = SPANS.find(([size]) => seconds >= 2 * size) ?? SPANS.at(-1);
  return count(Math.floor(seconds / size), unit);
}

/** How long ago something was. A negative age lies ahead. */
export function age(seconds) {
  if (Math.abs(seconds) < 3) return "just now";
  return seconds > 0 ? `${elapsed(seconds)} ago` : `in ${elapsed(-seconds)}`;
}
