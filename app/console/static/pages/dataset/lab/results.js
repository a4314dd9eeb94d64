// One column's results in the service. A result is its `time`, its `value` and the `id` of its row.
import { get, post, remove } from "../../../lib/api.js";
import { can } from "../../../lib/session.js";
import { refusal } from "../../../lib/wording/refusals.js";
import { entryOf } from "../changes.js";

const moment = (time) => ({ start: time, end: new Date(Date.parse(time) + 1).toISOString() });

/** A value that was converted there and back may differ in its last digits. */
export const isAlike = (one, other) => Math.abs(one - other) <= 1e-12 * Math.abs(one);

function demandAdmin(what) {
  if (!can("admin")) throw new Error(`${what}, which takes an admin key. Nothing was changed.`);
}

export function resultsOf({ dataset, path, clock }, column, unit) {
  const isKnown = dataset.columns.some(({ name }) => name === column);
  const named = (result, reason) => ({ ...moment(result.time), ids: result.id, columns: column, reason });

  /** The newest first. With `withdrawn` in the query, those that are hidden. */
  async function page(query) {
    if (!isKnown) return { results: [] };
    const { rows, ids, next } = await get(`${path}/rows`, {
      columns: column,
      order: "newest",
      skip_empty: true,
      ...query,
    });
    const results = rows.map((row, index) => ({ time: row[dataset.time_column], value: row[column], id: ids[index] }));
    return { results: results.filter(({ time }) => time), next };
  }

  const at = async (time, query) => (await page({ ...moment(time), ...query })).results;

  async function checkUnchanged({ time, id, value }) {
    const isThere = (await at(time)).some((now) => now.id === id && now.value === value);
    if (!isThere) throw refusal({ code: "changed_meanwhile" });
  }

  /** Among local times a time is sent as one too, so that it stays with its row if the zone is changed. */
  function asSent(instant) {
    const local = clock.wall(instant);
    const isExact = Date.parse(clock.instant(local)) === Date.parse(instant);
    return dataset.local_times && isExact ? local : instant;
  }

  /** Values are typed as they are shown, in the column's unit, but the service converts whatever it is sent. */
  function unconverted(value, time) {
    const step = entryOf(dataset.conversions, column)?.findLast(({ start }) => Date.parse(start) <= Date.parse(time));
    return step ? (value - step.offset) / step.scale : value;
  }

  const restore = (result, reason) => post(`${path}/rows/restore`, undefined, named(result, reason));
  const hide = (result, reason) => remove(`${path}/rows`, named(result, reason));

  async function write(time, value, reason) {
    const twin = (await at(time, { withdrawn: true })).find((other) => isAlike(other.value, value));
    if (twin) {
      demandAdmin("This very value was withdrawn, and has to be restored");
      return restore(twin, reason).then(() => "Restored");
    }
    const body = {
      rows: [{ [dataset.time_column]: asSent(time), [column]: unconverted(value, time) }],
      units: unit && { [column]: unit },
    };
    const { hidden, replaced, added } = await post(`${path}/rows`, body, { reason });
    if (!hidden && !replaced && !added) throw new Error("Nothing was stored. The dataset may not keep rows this old.");
    if (!hidden) return replaced ? "Replaced" : "Added";
    demandAdmin("This very value was withdrawn, and has to be restored");
    return restore({ time }, reason).then(() => "Restored");
  }

  /** Makes `value` the one result at `time`, in place of `olds`. Resolves to the verb for what became of it. */
  async function store({ time, value, reason }, olds) {
    await Promise.all(olds.map(checkUnchanged));
    const present = await at(time);
    if (present.some((now) => !olds.some(({ id }) => id === now.id))) throw refusal({ code: "changed_meanwhile" });
    const kept = present.find((now) => isAlike(now.value, value));
    // Only a row that is merged by its time takes a new value in place of the old.
    const overwritten = dataset.key_column === dataset.time_column ? present : [kept];
    const leftOver = olds.filter((old) => !overwritten.some((now) => now?.id === old.id));
    if (leftOver.length) demandAdmin("The old result has to be withdrawn");
    const verb = kept ? "Kept" : await write(time, value, reason);
    for (const old of leftOver) await hide(old, reason);
    return verb;
  }

  const withdraw = (result, reason) => checkUnchanged(result).then(() => hide(result, reason));
  return { column, page, at, store, withdraw, restore };
}
