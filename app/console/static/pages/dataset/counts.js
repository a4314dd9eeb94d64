import { all, post } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { count } from "../../lib/format.js";
import { NAME_HINT, durationInput, field, form, newNameInput, select, submit } from "../../lib/forms.js";
import { card, toast } from "../../lib/parts.js";
import { go } from "../../lib/visit.js";
import { numberColumns, timeColumns } from "./tables.js";

const MEASURES = [
  ["peak", "Most at one moment"],
  ["mean", "Mean over the period"],
  ["overlap", "All that touch it"],
];

export async function countsTab({ dataset, path }) {
  const times = timeColumns(dataset).map(({ name }) => name);
  const lengths = numberColumns(dataset).map(({ name }) => [name, `Its start plus ${name}`]);
  const labels = dataset.columns.filter(({ type }) => type === "text").map(({ name }) => name);
  const [start, end, measure] = [
    select(times, times[0]),
    select([...times, ...lengths], times[1] ?? lengths[0][0]),
    select(MEASURES),
  ];
  const [period, longest] = [durationInput(null, "Automatic"), durationInput(null, "24")];
  const by = select([["", "Nothing"], ...labels]);
  const name = newNameInput(`${dataset.name}-counts`, await all("v1/datasets"));

  async function create() {
    const made = await post(`${path}/concurrency`, {
      name: name.value,
      start: start.value,
      [times.includes(end.value) ? "end" : "duration"]: end.value,
      measure: measure.value,
      by: by.value || undefined,
      period_seconds: period.seconds(),
      max_session_seconds: longest.seconds(),
    });
    toast(`Counted the sessions of ${count(made.rows, "period")} into ${made.name}.`);
    go(`/datasets/${made.name}`);
  }

  const fields = h(
    ".fields",
    field("A session starts at", start),
    field("It ends at", end),
    field("Period", period, "By default, near the usual length of a session."),
    field("Count", measure),
    field("Split by", by),
    field("Longest session", longest, "Longer ones are left out."),
    field("New dataset's name", name, NAME_HINT),
  );
  const about = "Makes a dataset of how many sessions are open in each period. It follows this log as it grows.";
  return card(
    { title: "Turn sessions into counts", about },
    form(create, fields, h(".row", submit("Make the counts"))),
  );
}
