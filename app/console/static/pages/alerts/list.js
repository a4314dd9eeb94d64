// The alerts, with their states.
import { all, now, post, queryText, remove } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { duration, number } from "../../lib/format.js";
import { ask, button, carefulButton, field, select } from "../../lib/forms.js";
import { ago, live } from "../../lib/live.js";
import { badge, card, link, table, toast } from "../../lib/parts.js";
import { can } from "../../lib/session.js";
import { plain } from "../../lib/wording/plain.js";
import { CAUSES } from "./form.js";

const STATES = { raised: ["bad", "Raised"], pending: ["uncertain", "Pending"], normal: ["calm", "Normal"] };
const SILENCES = [1, 4, 8, 24, 7 * 24].map((hours) => [3600 * hours, duration(3600 * hours)]);

const isSilenced = ({ silenced_until: until }) => Date.parse(until) > now();

function state(alert) {
  const { problem } = alert;
  return h(
    "",
    // An alert that cannot see must not look as if all were well.
    problem && alert.state === "normal" ? badge("uncertain", "Cannot judge") : badge(...STATES[alert.state]),
    problem && h("small.block", plain(problem)),
    isSilenced(alert) && h("small.block", "Silenced. That ends ", ago(alert.silenced_until), "."),
  );
}

function cause({ when, chance, permit, for_seconds: seconds }) {
  const [words, usual] = CAUSES[when];
  const lasting = seconds ?? (when === "quality" ? 60 : 0);
  const terms = [
    permit,
    usual && `at a chance of ${number(100 * (chance ?? usual))}%`,
    lasting && `for ${duration(lasting)}`,
  ];
  return h("", words, h("small.block", terms.filter(Boolean).join(", ")));
}

function actions(alert, list) {
  const { name } = alert;
  const path = `v1/alerts/${name}`;

  async function act(request, words) {
    await request;
    toast(words);
    list.now();
  }

  function silence() {
    const span = select(SILENCES);
    const content = ["Its channels are told nothing meanwhile. Its events are still recorded.", field("For", span)];
    ask({ question: `Silence ${name}?`, content, yes: "Silence", look: "" }, () =>
      act(
        post(`${path}/silence`, { seconds: Number(span.value) }),
        `${name} is silenced for ${duration(Number(span.value))}.`,
      ),
    );
  }

  const resume = () => act(remove(`${path}/silence`), `${name} tells its channels again.`);
  const loss = `Nobody is told any more when this holds for ${alert.model}. Its past events stay.`;
  return h(
    ".row",
    can("write") && (isSilenced(alert) ? button("End the silence", resume) : button("Silence", silence)),
    can("admin") && [
      link(`/alerts/change${queryText({ alert: name })}`, "Change", ".button"),
      carefulButton("Delete", `Delete the alert ${name}?`, loss, () => act(remove(path), `${name} is deleted.`)),
    ],
  );
}

/** The alerts of all models, or of one, worst first. */
export function alertList({ model }) {
  const columns = [
    [
      "Alert",
      (alert) =>
        h("", h("strong", alert.name), !model && h("small.block", link(`/models/${alert.model}`, alert.model))),
    ],
    ["State", state, "words"],
    ["Raised when", cause, "words"],
    ["Tells", ({ channels }) => channels.join(", ") || h("span.muted", "Only the console"), "words"],
    ["", (alert) => actions(alert, list)],
  ];
  const rank = (alert) => 2 * Object.keys(STATES).indexOf(alert.state) + !alert.problem;
  const list = live(3, async () => {
    const alerts = (await all("v1/alerts", { model })).sort((a, b) => rank(a) - rank(b));
    const none = "There is no alert yet. One can watch a limit, a permit, the quality, odd measurements or drift.";
    return alerts.length ? table("Alerts", columns, alerts, ".records") : h("p.muted", none);
  });
  const add = can("admin") && link(`/alerts/new${queryText({ model })}`, "Add an alert", ".button.primary");
  return card({ title: "Alerts", actions: add }, list);
}
