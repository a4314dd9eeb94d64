// A column's results, those that are withdrawn, and the record of its corrections.
import { get } from "../../../lib/api.js";
import { h, refill } from "../../../lib/dom.js";
import { NONE, count, exact, sentence } from "../../../lib/format.js";
import { button } from "../../../lib/forms.js";
import { card, table } from "../../../lib/parts.js";
import { can } from "../../../lib/session.js";
import { newestOnly } from "../../../lib/visit.js";

const [AT_FIRST, AT_MOST] = [12, 768];

/** A card with `refresh()`. `read(limit)` gives {rows, more}. Without `none`, it is hidden while it has no rows. */
function growingList({ title, about, none, look = ".records.brief" }, columns, read) {
  const [body, newest] = [h(".stack"), newestOnly(read)];
  const element = card({ title, about }, body);
  let limit = AT_FIRST;

  async function refresh() {
    const { rows, more } = await newest(limit);
    const list = rows.length ? table(title, columns, rows, look) : h("p.muted", none);
    refill(
      body,
      list,
      more && h(".row", limit < AT_MOST ? button("Show older ones", grow) : "For older ones, set “Sampled before”."),
    );
    element.hidden = !rows.length && !none;
  }

  function grow() {
    limit *= 4;
    return refresh();
  }

  return Object.assign(element, { refresh, hidden: !none });
}

/** `until` is a field for the time before which results are listed. */
export function resultLists({ path, clock }, results, quantity, actions, until) {
  const columns = (buttons) => [
    ["Sampled", (result) => clock.show(result.time)],
    [quantity, (result) => exact(result.value), "number"],
    ["", (result) => h(".row", buttons(result))],
  ];
  const end = () => (until.validity.valid ? until.instant() : undefined);
  const read = (query) => async (limit) => {
    const page = await results.page({ limit, end: end(), ...query });
    return { rows: page.results, more: page.next };
  };
  const changes = (result) => [
    can("write") && button("Correct", () => actions.correct(result)),
    can("admin") && button("Withdraw", () => actions.withdraw(result)),
  ];
  const restoring = (result) => can("admin") && button("Restore", () => actions.restore(result));
  const record = [
    ["Changed", ({ changed }) => clock.show(changed)],
    ["By", ({ who }) => who],
    ["Action", ({ action }) => sentence(action)],
    ["Sampled", ({ time, unlisted }) => (unlisted ? count(unlisted, "more value") : clock.show(time))],
    ["Old", ({ old }) => exact(old) ?? NONE, "number"],
    ["New", (correction) => exact(correction.new) ?? NONE, "number"],
    ["Reason", ({ reason }) => reason, "words"],
  ];
  async function corrections(limit) {
    const { items, next } = await get(`${path}/corrections`, { columns: results.column, end: end(), limit });
    return { rows: items, more: next };
  }
  return [
    growingList({ title: "Results", none: "There are none." }, columns(changes), read({})),
    growingList({ title: "Withdrawn", about: "No model uses these." }, columns(restoring), read({ withdrawn: true })),
    growingList({ title: "Record of corrections", look: ".records" }, record, corrections),
  ];
}
