import { get, post, remove } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { exact, titled } from "../../lib/format.js";
import { button, carefulButton, field, form, numberIn, numberInput, select, submit, timeInput } from "../../lib/forms.js";
import { card, reportIn, table, toast } from "../../lib/parts.js";
import { can } from "../../lib/session.js";
import { newestOnly } from "../../lib/visit.js";
import { numberColumns, unitOf } from "./tables.js";

const SHOWN = 12;

/** A column's newest values, each with its time and the id of its row. */
async function newest({ time_column }, path, column) {
  const page = await get(`${path}/rows`, { columns: column, order: "newest", skip_empty: true, limit: SHOWN });
  const results = page.rows.map((row, index) => ({ time: row[time_column], value: row[column], id: page.ids[index] }));
  return results.filter(({ time }) => time);
}

const moment = (time) => ({ start: time, end: new Date(Date.parse(time) + 1).toISOString() });

export async function labTab({ dataset, path, clock, query }) {
  const numbers = numberColumns(dataset);
  const sparsest = numbers.reduce((most, column) => (column.missing >= most.missing ? column : most));
  const column = select(
    numbers.map(({ name, unit }) => [name, titled(name, unit)]),
    query.column ?? sparsest.name,
  );
  const [time, value, list] = [timeInput(clock.field(Date.now()).slice(0, 16)), numberInput({ required: true }), h("")];
  const read = newestOnly(() => newest(dataset, path, column.value));
  let corrected = null;

  function correct(result) {
    [corrected, time.value, value.value] = [result, clock.field(result.time), exact(result.value)];
    value.focus();
    value.select();
  }

  const hide = (result) => remove(`${path}/rows`, { ...moment(result.time), ids: result.id, columns: column.value });

  function withdraw(result) {
    const question = `Withdraw ${exact(result.value)} of ${clock.show(result.time)}?`;
    return carefulButton(
      "Withdraw",
      question,
      "Models stop using it. A corrected value can still be entered.",
      async () => {
        await hide(result);
        await refresh();
      },
    );
  }

  async function refresh() {
    const columns = [
      ["Sampled", (result) => clock.show(result.time)],
      [titled(column.value, unitOf(dataset, column.value)), (result) => exact(result.value), "number"],
      [
        "",
        (result) =>
          h(
            ".row",
            button("Correct", () => correct(result)),
            can("admin") && withdraw(result),
          ),
      ],
    ];
    fill(list, table("Newest results", columns, await read()));
  }

  /** Among local times a time is sent as one too, so that it stays with its row if the zone is changed. */
  function asSent(instant) {
    const local = clock.wall(instant);
    const isExact = Date.parse(clock.instant(local)) === Date.parse(instant);
    return dataset.local_times && isExact ? local : instant;
  }

  async function save() {
    // The field drops fractions of a second, and a correction must hit its row exactly.
    const isSameTime = corrected && clock.instant(time.value) === clock.instant(clock.field(corrected.time));
    const [instant, number] = [isSameTime ? corrected.time : clock.instant(time.value), numberIn(value)];
    // Only a row that is merged by its time takes a new value in place of the old.
    const leavesOld = corrected && !(isSameTime && dataset.key_column === dataset.time_column);
    if (leavesOld && !can("admin")) throw new Error("This correction must withdraw the old result, which takes an admin key.");
    const row = { [dataset.time_column]: asSent(instant), [column.value]: number };
    const { hidden } = await post(`${path}/rows`, { rows: [row] });
    if (hidden && !can("admin")) throw new Error("This very value was withdrawn, and stays hidden. An admin can restore it.");
    if (hidden) await post(`${path}/rows/restore`, undefined, { ...moment(instant), columns: column.value });
    if (leavesOld) await hide(corrected);
    toast(`${hidden ? "Restored" : "Saved"} ${value.value} for ${clock.show(instant)}.`);
    if (corrected) time.value = clock.field(Date.now()).slice(0, 16);
    [corrected, value.value] = [null, ""];
    await refresh();
  }

  column.addEventListener("change", () => {
    corrected = null;
    refresh().catch(reportIn(list));
  });
  await refresh();
  const fields = h(
    ".fields",
    field("Column", column),
    field("Sampled at", time, `In ${clock.zone}`),
    field("Value", value),
  );
  const about = "Sensors learn from it at once. A value for a time that already has one corrects it.";
  return h(
    ".halves",
    card({ title: "Enter a result", about }, form(save, fields, h(".row", submit("Save result")))),
    card({ title: "Newest results" }, list),
  );
}
