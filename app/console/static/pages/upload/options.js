// The fields that override how a file is read. Each is named as its option in the API.
import { h } from "../../lib/dom.js";
import { choices, field, input, select } from "../../lib/forms.js";
import { term } from "../../lib/wording/plain.js";

const NO_COLUMN = "\0";
const YES_NO = { true: "Yes", false: "No" };
const ENCODINGS = {
  "utf-8": "Unicode (UTF-8)",
  "utf-16": "Unicode (UTF-16)",
  cp1252: "Western European",
  cp1250: "Central European",
  cp1251: "Cyrillic",
  cp1253: "Greek",
  cp1254: "Turkish",
  cp1255: "Hebrew",
  cp1256: "Arabic",
  cp1257: "Baltic",
  cp874: "Thai",
  gb18030: "Simplified Chinese",
  big5: "Traditional Chinese",
  cp932: "Japanese",
  cp949: "Korean",
};

// Each has the text of its values, or else the kind of its field.
const OPTIONS = {
  sheet: "sheet",
  header_row: "number",
  units_row: "number",
  data_row: "number",
  footer_rows: "number",
  layout: { rows: "A row for each time", across: "Dates run across", side_by_side: "Side by side" },
  separator: { ",": "Comma", ";": "Semicolon", tab: "Tab", whitespace: "Spaces", "|": "Bar" },
  decimal: { ".": "Point: 1.5", ",": "Comma: 1,5" },
  encoding: ENCODINGS,
  day_first: { true: "Day first: 31/01", false: "Month first: 01/31" },
  year_first: YES_NO,
  year: "number",
  time_column: "column",
  join_times: YES_NO,
  series_column: "column",
  key_column: "column",
  prefix: "text",
  replace: { true: "Yes" },
  suffix_k: { thousand: "Thousand", kelvin: "Kelvin" },
  below_limit: { half: "Half the limit", limit: "The limit", missing: "Missing" },
  text_columns: "columns",
};
const UNSET = { prefix: "None", replace: "No" };
const HINTS = { header_row: "0 if there is none.", units_row: "0 if there is none." };

export const optionsNamedIn = (text) => Object.keys(OPTIONS).filter((name) => text.includes(`\`${name}\``));

export const otherOptions = (names) => Object.keys(OPTIONS).filter((name) => !names.includes(name));

function choicesFor(name, { chosen, found, columns, sheets }) {
  const kind = OPTIONS[name];
  if (kind === "sheet") return sheets;
  if (kind !== "column") return typeof kind === "object" && Object.entries(kind);
  return (
    columns && [name !== "time_column" && [NO_COLUMN, "None"], ...new Set([...columns, found[name], chosen[name]])]
  );
}

function control(name, file) {
  const [value, found] = [file.chosen[name] === "" ? NO_COLUMN : file.chosen[name], file.found[name]];
  const words = typeof OPTIONS[name] === "object" ? OPTIONS[name] : {};
  const unknown = UNSET[name] ?? (file.isRefused ? "Not set" : "Automatic");
  const unset = found == null ? unknown : `Found: ${words[found] ?? found}`;
  const offered = choicesFor(name, file);
  if (offered) return select([["", unset], ...offered], value, { name });
  return input({ name, value, placeholder: unset, inputmode: OPTIONS[name] === "number" && "numeric" });
}

/**
 * The fields for the options in `names`. `file` has what is `chosen`, which they write to, what the reading `found`,
 * and the `columns` and `sheets` to pick from.
 */
export function optionFields(names, file, changed) {
  function one(name) {
    if (name === "sheet" && file.columns && !file.sheets) return null;
    const several = OPTIONS[name] === "columns" && file.columns;
    const element = several ? choices(term(name), several, file.chosen[name]?.split(",") ?? []) : control(name, file);
    element.addEventListener("change", () => {
      const value = several ? element.ticked().join() : element.value;
      file.chosen[name] = value === NO_COLUMN ? "" : value || undefined;
      changed();
    });
    return several ? element : field(term(name), element, HINTS[name]);
  }
  return h(".fields", names.map(one));
}
