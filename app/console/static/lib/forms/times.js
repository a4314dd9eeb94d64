// Times, zones and durations. The browser's date fields already follow its user's locale.
import { browserZone } from "../clock.js";
import { h } from "../dom.js";
import { checkedBy, input, select } from "./fields.js";
import { numberIn, numberInput } from "./numbers.js";

const UNITS = [
  [86400, "days"],
  [3600, "hours"],
  [60, "minutes"],
  [1, "seconds"],
];

// In these names of the tz database the sign is the other way round.
const FIXED_OFFSETS = Array.from({ length: 27 }, (_, index) => index - 12)
  .filter(Boolean)
  .map((hours) =>
    hours > 0 ? [`Etc/GMT-${hours}`, `UTC+${hours} all year`] : [`Etc/GMT+${-hours}`, `UTC−${-hours} all year`],
  );

/** A field for a wall time, as `clock.field` writes it. */
export const timeInput = (value, attributes) =>
  input({ type: "datetime-local", step: 1, max: "9999-12-31T23:59", required: true, value, ...attributes });

const DAY_IN_WORDS = new Intl.DateTimeFormat(navigator.language, { dateStyle: "long", timeZone: "UTC" });

/**
 * A field on `clock`, with `set(instant)` and `instant()`. An untouched one gives back exactly what it was given.
 * Its `hint` spells out the day and the zone, since 01/04 is not the same day to everyone.
 */
export function instantInput(clock, first, attributes) {
  let given, shown;
  const [control, hint] = [checkedBy(instant, timeInput(null, { step: "any", ...attributes })), h("span")];

  function spell() {
    const day = Date.parse(control.value.split("T")[0]);
    hint.textContent = day ? `${DAY_IN_WORDS.format(day)}, in ${clock.zone}` : `In ${clock.zone}`;
  }

  function instant() {
    if (!control.value) return undefined;
    if (control.value === shown) return given;
    const found = clock.instant(control.value);
    if (clock.field(found).startsWith(control.value)) return found;
    throw new Error(`The clocks of ${clock.zone} skip that time.`);
  }

  function set(time) {
    control.value = time ? clock.field(time) : "";
    control.setCustomValidity("");
    [given, shown] = [typeof time === "number" ? new Date(time).toISOString() : time, control.value];
    spell();
  }

  set(first);
  control.addEventListener("input", spell);
  return Object.assign(control, { instant, set, hint });
}

export const thisMinute = () => Math.floor(Date.now() / 60_000) * 60_000;

/** The zones, with clocks that keep one offset all year before those of places. `first` are options to put on top. */
export function zoneSelect(chosen, ...first) {
  const near = new Set([browserZone, "UTC", !FIXED_OFFSETS.some(([zone]) => zone === chosen) && chosen]);
  const places = Intl.supportedValuesOf("timeZone").filter((zone) => !near.has(zone));
  return select([...first, ...near, ...FIXED_OFFSETS, ...places], chosen);
}

/** An amount and its unit, with `seconds()` to read them. An empty one counts in units of `usual` seconds. */
export function durationInput(seconds, placeholder, usual = 3600) {
  const size = seconds ? (UNITS.find(([size]) => seconds % size === 0)?.[0] ?? 1) : usual;
  const amount = numberInput({ min: 0, value: seconds && seconds / size, placeholder });
  const unit = select(UNITS, size, { "aria-label": "Unit" });
  const read = () => (amount.value.trim() ? numberIn(amount) * unit.value : undefined);
  return Object.assign(h(".pair", amount, unit), { seconds: read });
}
