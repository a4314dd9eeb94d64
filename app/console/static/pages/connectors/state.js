// A connector's state in words, and the changes that every tab makes.
import { change, same } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { NONE, exact, sentence } from "../../lib/format.js";
import { affected } from "../../lib/forms.js";
import { ago } from "../../lib/live.js";
import { badge } from "../../lib/parts.js";
import { plain } from "../../lib/wording/plain.js";
import { refusal } from "../../lib/wording/refusals.js";
import { entryOf } from "../dataset/changes.js";

const STATES = {
  connecting: ["info", "Connecting"],
  connected: ["calm", "Connected"],
  failing: ["bad", "Failing"],
  disabled: ["idle", "Paused"],
};
const QUALITIES = { good: "calm", uncertain: "uncertain", bad: "bad" };

export const stateBadge = ({ state }) => badge(...STATES[state]);

export const faults = ({ tags, outputs }) => [tags, outputs].flatMap(Object.values).filter(({ error }) => error).length;

/** A tag's value, without the noise of a PLC's 32-bit floats. */
export function shownValue(value) {
  if (typeof value !== "number") return value ?? NONE;
  return exact(Number.isInteger(value) ? value : Number(value.toPrecision(6)));
}

/** The columns of a table for the newest sample at an address, which `sampleOf` finds for a row. */
export function sampleColumns(title, sampleOf) {
  function quality(row) {
    const { quality, error } = sampleOf(row) ?? {};
    const shown = quality ? badge(QUALITIES[quality], sentence(quality)) : !error && h("span.muted", "Nothing yet");
    return h("", shown, error && h("p.fault", plain(sentence(error))));
  }
  return [
    [title, (row) => shownValue(sampleOf(row)?.quality === "bad" ? null : sampleOf(row)?.value), "number"],
    ["Quality", quality, "words"],
    ["Age", (row) => sampleOf(row)?.time && ago(sampleOf(row).time)],
  ];
}

/** For a dialog: every change makes a connector connect anew, which the plant notices. */
export const interruption = ({ write, enabled }) =>
  enabled && affected("It connects anew, so for a moment the plant gets a bad quality for:", Object.keys(write));

/** Sets or, with null, removes entries of `read` or `write`, and keeps those that others have set meanwhile. */
export const setEntries = ({ connector, path }, field, entries, more = () => ({})) =>
  change(path, (current) => {
    // An address means something else on another server.
    if (current.url !== connector.url) throw refusal({ code: "changed_meanwhile" });
    for (const [name, value] of Object.entries(entries)) {
      const [seen, now] = [connector, current].map((settings) => entryOf(settings[field], name));
      if (!same(now, seen) && !same(now, value)) throw refusal({ code: "changed_meanwhile" });
    }
    const kept = Object.entries({ ...current[field], ...entries }).filter(([, value]) => value !== null);
    return { [field]: Object.fromEntries(kept), ...more(current) };
  });
