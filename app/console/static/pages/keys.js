import { all, post, remove } from "../lib/api.js";
import { localClock } from "../lib/clock.js";
import { h, refill } from "../lib/dom.js";
import { carefulButton, field, form, input, select, submit } from "../lib/forms.js";
import { watched } from "../lib/live.js";
import { card, copyable, heading, table, toast } from "../lib/parts.js";
import { caller } from "../lib/session.js";
import { needs } from "./guard.js";

const SCOPES = [
  ["read", "read: look and predict"],
  ["write", "write: also send rows"],
  ["admin", "admin: everything"],
];

export const keysPage = needs("admin", "Keys", () => {
  const [list, made, secrets] = [h(""), h(".stack", { role: "status" }), new Map()];
  const name = input({ required: true, maxlength: 100, placeholder: "Who will hold it" });
  const scope = select(SCOPES);

  function revokeButton(key) {
    const own = key.name === caller.name && "You are signed in with a key of this name.";
    const consequence = [`Whoever holds this ${key.scope} key is refused and signed out at once.`, own];
    return carefulButton("Revoke", `Revoke “${key.name}”?`, consequence, async () => {
      await remove(`v1/keys/${key.id}`);
      secrets.get(key.id)?.remove();
      toast(`Revoked “${key.name}”.`);
      await refresh();
    });
  }

  async function refresh() {
    const keys = await all("v1/keys");
    const columns = [
      ["Name", (key) => key.name],
      ["Scope", (key) => key.scope],
      ["Created", (key) => localClock.show(key.created)],
      ["Id", (key) => h("code", key.id)],
      ["", (key) => h(".row", revokeButton(key))],
    ];
    refill(list, keys.length ? table("Keys", columns, keys, ".records") : h("p.muted", "No key is stored yet."));
  }

  async function create() {
    const key = await post("v1/keys", { name: name.value, scope: scope.value });
    const { block, button } = copyable(key.key);
    const advice = h("strong", `Copy the key for “${key.name}” now. It is never shown again.`);
    secrets.set(key.id, h(".stack", h(".spread", advice, button), block));
    made.prepend(secrets.get(key.id));
    name.value = "";
    await refresh();
  }

  const fields = h(".inline", field("Name", name), field("Scope", scope), submit("Create key"));
  return [
    heading("Keys", "Give each person and each caller a key of its own, with the smallest scope that will do."),
    card({ title: "New key" }, form(create, fields), made),
    card({ title: "Valid keys" }, watched(5, refresh, list)),
  ];
});
