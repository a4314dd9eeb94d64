// Where events are sent.
import { all, get, patch, post, remove, same, tagOf } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { count } from "../../lib/format.js";
import { affected, ask, button, carefulButton, field, freeName, nameInput } from "../../lib/forms.js";
import { ago, live } from "../../lib/live.js";
import { badge, card, copyable, table, toast } from "../../lib/parts.js";
import { can } from "../../lib/session.js";
import { plain } from "../../lib/wording/plain.js";
import { refusal } from "../../lib/wording/refusals.js";
import { KINDS, addressFields } from "./channel-address.js";

const STATES = { failing: ["bad", "Failing"], unused: ["idle", "Not used yet"], working: ["calm", "Working"] };

function showSecret({ name, secret }) {
  if (!secret) return null;
  const { block, button: copy } = copyable(secret);
  const words =
    "With it, the receiver can check that a message came from here. It is shown only now, and using it is optional.";
  const dialog = h("dialog", { "aria-label": `The signing secret of ${name}`, onclose: () => dialog.remove() });
  const close = h("button.primary", { type: "button", onclick: () => dialog.close() }, "Done");
  dialog.append(h(".stack", h("h2", dialog.ariaLabel), h("p", words), block, h(".row", close, copy)));
  document.body.appendChild(dialog).showModal();
}

/** Resolves to the new channel, if one was made. */
export async function addChannel(taken) {
  const [name, address] = [nameInput(freeName("on-call", taken)), addressFields()];
  let channel;
  await ask(
    { question: "Add a channel", content: [field("Name", name), address], yes: "Save channel", look: "" },
    async () => {
      channel = await post("v1/channels", { name: name.value, url: address.url() });
    },
  );
  if (channel) showSecret(channel);
  return channel;
}

function actions({ name }, list) {
  const path = `v1/channels/${name}`;

  async function test() {
    const { delivered, error } = await post(`${path}/test`);
    list.now();
    if (!delivered) throw new Error(`The test did not reach ${name}. ${plain(error)}`);
    toast(`A test message has reached ${name}.`);
  }

  async function move() {
    const seen = await get(path);
    const address = addressFields(seen.kind);
    const content = [
      `It now sends to ${seen.address}. The rest of that address is secret, so enter all of the new one.`,
      address,
    ];
    let moved;
    await ask({ question: `Change the address of ${name}`, content, yes: "Save channel", look: "" }, async () => {
      moved = await patch(path, { url: address.url() }, tagOf(seen));
    });
    list.now();
    if (moved) showSecret(moved);
  }

  let named;

  async function consequence() {
    const { alerts, waiting } = await get(path);
    named = alerts;
    const lost = waiting > 0 && `${count(waiting, "event")} that it has not yet delivered will never be sent.`;
    return ["Nothing more is sent there.", lost, affected("These alerts no longer tell it:", alerts)];
  }

  async function erase() {
    if (!same((await get(path)).alerts, named)) throw refusal({ code: "changed_meanwhile" });
    await remove(path, { force: true });
    toast(`${name} is deleted.`);
    list.now();
  }

  return h(
    ".row",
    button("Send a test", test),
    button("Change", move),
    carefulButton("Delete", `Delete the channel ${name}?`, consequence, erase),
  );
}

function state({ state, error, waiting, delivered }) {
  return h(
    "",
    badge(...STATES[state]),
    error && h("small.block", plain(error)),
    waiting > 0 && h("small.block", `Still to deliver: ${count(waiting, "event")}.`),
    delivered && h("small.block", "Last delivery: ", ago(delivered)),
  );
}

export function channelList() {
  const columns = [
    ["Channel", ({ name, kind }) => h("", h("strong", name), h("small.block", KINDS[kind][0]))],
    ["State", state, "words"],
    ["Address", ({ address }) => address, "words"],
    ["Alerts", ({ alerts }) => alerts.join(", ") || h("span.muted", "None"), "words"],
    can("admin") && ["", (channel) => actions(channel, list)],
  ];
  let channels = [];
  const list = live(3, async () => {
    channels = await all("v1/channels");
    const none = "There is no channel yet. One sends events by email, to Slack or Teams, or to a webhook.";
    return channels.length ? table("Channels", columns, channels, ".records") : h("p.muted", none);
  });
  const add = can("admin") && button("Add a channel", () => void addChannel(channels).then(list.now), ".primary");
  return card({ title: "Channels", actions: add }, list);
}
