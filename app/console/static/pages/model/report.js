// The record of a period, as the service writes it.
import { address, now } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { field, input, select } from "../../lib/forms.js";
import { card, table } from "../../lib/parts.js";

const DAY = 86_400_000;
const RECENT_MONTHS = 12;
const monthName = new Intl.DateTimeFormat("en", { month: "long", year: "numeric", timeZone: "UTC" }).format;

/** A week belongs to the year of its Thursday. */
function isoWeek(day) {
  const thursday = new Date(Date.parse(day) + (3 - ((new Date(day).getUTCDay() + 6) % 7)) * DAY);
  const year = thursday.getUTCFullYear();
  return `${year}-W${String(1 + Math.floor((thursday - Date.UTC(year)) / (7 * DAY))).padStart(2, "0")}`;
}

// From a day such as 2027-01-15 to the name of the period that holds it.
const PERIODS = {
  Day: (day) => day,
  Week: isoWeek,
  Month: (day) => day.slice(0, 7),
  Quarter: (day) => `${day.slice(0, 4)}-Q${Math.ceil(day.slice(5, 7) / 3)}`,
  Year: (day) => day.slice(0, 4),
};

export function reportTab({ path, dataset, clock }) {
  const links = (period, look) => [
    h(`a${look}`, { href: address(`${path}/report`, { period }), target: "_blank" }, "Open the report"),
    h(`a${look}`, { href: address(`${path}/report`, { period, format: "csv" }), download: true }, "Download as CSV"),
  ];
  const dayOf = (time) => clock.field(time).slice(0, 10);
  const [first, last] = [dataset.start ?? now(), Math.min(now(), Date.parse(dataset.end) || Infinity)].map(dayOf);

  const kind = select(Object.keys(PERIODS), "Month");
  const day = input({ type: "date", value: last, min: "1900-01-01", max: dayOf(now()), required: true });
  const chosen = h(".row");
  const oninput = () => fill(chosen, day.validity.valid && links(PERIODS[kind.value](day.value), ".button"));
  oninput();

  const months = Array.from(
    { length: RECENT_MONTHS },
    (_, back) => new Date(Date.UTC(last.slice(0, 4), last.slice(5, 7) - 1 - back)),
  )
    .map((start) => ({ name: monthName(start), period: start.toISOString().slice(0, 7) }))
    .filter(({ period }) => period >= first.slice(0, 7));
  const columns = [
    ["Month", ({ name }) => name],
    ["", ({ period }) => h(".row", links(period, ""))],
  ];
  const about = `One page to print or keep: the permits, results, estimates, events and corrections. Periods follow the calendar of ${clock.zone}.`;
  return [
    card(
      { title: "The record of a period", about },
      h(".inline", { oninput }, field("Period", kind), field("That holds the day", day), chosen),
    ),
    card({ title: "Recent months" }, table("Recent months", columns, months, ".records")),
  ];
}
