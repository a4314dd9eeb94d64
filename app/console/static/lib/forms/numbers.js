// Numbers as people type them. A browser's own number field drops the comma of "9,4", so these are text fields.
import { checkedBy, input } from "./fields.js";

const written = new Intl.NumberFormat(navigator.language, { useGrouping: false });
const OWN_DIGITS = [...written.format(9876543210)].reverse();
const OWN_MARK = written.formatToParts(0.5).find(({ type }) => type === "decimal").value;
const [MARK, OTHER_MARK] = OWN_MARK === "," ? [",", "."] : [".", ","];

// A whole part is plain digits, or groups that end in one of three. India's earlier groups have two.
const NUMBER = /^([+-]?)(\d*|[1-9]\d{0,2}([., '’])(?:\d{2,3}\3)*\d{3})(?:([.,])(\d*))?(e[+-]?\d+)?$/i;
const THOUSANDS_OR_DECIMALS = /^[+-]?[1-9]\d{0,2}[.,]\d{3}$/;

/** A number as it would be typed here, with all its digits but the noise of a float's last. */
export const typed = (value) => (value == null ? "" : String(Number(Number(value).toPrecision(15))).replace(".", MARK));

/** The number that `text` means. Either decimal mark will do, except where the foreign one could group thousands. */
export function parseNumber(text) {
  const plain = text
    .normalize("NFKC")
    .replace(/\p{Cf}/gu, "")
    .trim()
    .replaceAll("−", "-")
    .replaceAll(OWN_MARK, MARK)
    .replace(/\p{Nd}/gu, (digit) => (OWN_DIGITS.includes(digit) ? OWN_DIGITS.indexOf(digit) : digit));
  if (THOUSANDS_OR_DECIMALS.test(plain) && plain.includes(OTHER_MARK)) {
    const [whole, fraction] = [plain.replace(OTHER_MARK, ""), plain.replace(OTHER_MARK, MARK)];
    throw new Error(`“${plain}” can be read in two ways. Type ${whole} or ${fraction}.`);
  }
  const [, sign, whole = "", group, mark, decimals = "", power = ""] = plain.match(NUMBER) ?? [];
  const value = group && group === mark ? NaN : Number(`${sign}${whole.replace(/\D/g, "")}.${decimals}${power}`);
  if (!Number.isFinite(value)) throw new Error(`“${text.trim()}” is not a number. Type one such as ${typed(9.4)}.`);
  return value;
}

/** The number in a field, or undefined if it is empty. It throws where the field's text or limits forbid it. */
export function numberIn(control) {
  if (!control.value.trim()) return undefined;
  const [value, { min, max, step }] = [parseNumber(control.value), control.dataset];
  if (step === "1" && !Number.isInteger(value)) throw new Error("Type a whole number.");
  if (value < min) throw new Error(`Type ${typed(min)} or more.`);
  if (value > max) throw new Error(`Type ${typed(max)} or less.`);
  return value;
}

/** `min`, `max` and a `step` of 1 limit it. Read it with `numberIn`, and fill it with `setNumber`. */
export function numberInput({ value, min, max, step, ...attributes } = {}) {
  const limits = { "data-min": min, "data-max": max, "data-step": step };
  // A phone's decimal keypad has no minus.
  const inputmode = min >= 0 && "decimal";
  const pattern = attributes.required && ".*\\S.*";
  return checkedBy(numberIn, input({ value: typed(value), inputmode, pattern, ...limits, ...attributes }));
}

export function setNumber(control, value) {
  control.value = typed(value);
  control.setCustomValidity("");
}
