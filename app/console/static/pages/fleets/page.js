import { all, get, post, remove } from "../../lib/api.js";
import { localClock } from "../../lib/clock.js";
import { h, refill } from "../../lib/dom.js";
import { count, duration, number } from "../../lib/format.js";
import { affected, ask, button, carefulButton, check, checkbox, following, input } from "../../lib/forms.js";
import { watched } from "../../lib/live.js";
import { badge, card, facts, heading, link, notes, notice, table, toast } from "../../lib/parts.js";
import { can } from "../../lib/session.js";
import { go } from "../../lib/visit.js";
import { plain } from "../../lib/wording/plain.js";
import { progressBar, recipeFacts, statusBadge, versionFate } from "../job/status.js";

const SHOWN = 200;
const VERDICTS = { worse: ["uncertain", "Worse"], unproven: ["idle", "Unproven"], better: ["calm", "Better"] };
const ORDER = ["failed", "worse", "running", "queued", "cancelled", "unproven", "better"];

const rank = ({ status, verdict }) => ORDER.indexOf(status === "succeeded" ? verdict : status);

const COLUMNS = [
  ["Target", ({ target, model }) => (model ? link(`/models/${model}`, target) : target)],
  ["Tuning", statusBadge],
  ["Against a simple rule", ({ verdict }) => verdict && badge(...VERDICTS[verdict])],
  ["Typical error", ({ rmse }) => rmse != null && number(rmse), "number"],
  ["Result", (member) => (member.error ? plain(member.error) : versionFate(member)), "words"],
];

function membersTable(members, search) {
  const found = members.filter(({ target }) => target.toLowerCase().includes(search.toLowerCase()));
  const first = found.sort((one, other) => rank(one) - rank(other)).slice(0, SHOWN);
  if (!found.length) return h("p.muted", "No member has such a name.");
  return [
    table("Members", COLUMNS, first, ".records"),
    found.length > SHOWN && h("p.muted", `These are the first ${SHOWN} of ${number(found.length)}. Search for others.`),
  ];
}

function state(fleet) {
  const { total, succeeded, failed } = fleet.counts;
  const totals = Object.entries(fleet.totals).map(
    ([name, parts]) => `${name} is the total of ${count(parts.length, "member")}.`,
  );
  const figures = facts([
    ["Status", statusBadge(fleet)],
    ["Tuned", `${number(succeeded)} of ${number(total)}`],
    failed > 0 && ["Failed", badge("bad", number(failed))],
    ["Started", localClock.show(fleet.submitted)],
    ["Time worked", duration(fleet.seconds)],
    !fleet.finished && fleet.stage && ["Stage", fleet.stage],
  ]);
  return [
    figures,
    progressBar(fleet),
    fleet.error && notice("bad", plain(fleet.error)),
    notes([...fleet.notes, ...totals]),
  ];
}

function deleteButton(name, path) {
  async function review() {
    const [fleet, connectors, alerts] = await Promise.all([get(path), all("v1/connectors"), all("v1/alerts")]);
    const models = fleet.members.flatMap(({ model }) => model ?? []);
    const writing = connectors.filter(({ write }) => models.some((model) => Object.hasOwn(write, model)));
    const watching = alerts.filter(({ model }) => models.includes(model)).map((alert) => alert.name);
    const keep = checkbox(false);
    const losses = h(
      ".stack",
      affected(`${count(models.length, "model")} will be deleted for good, and callers get errors:`, models),
      affected("These alerts are deleted with them:", watching),
      affected(
        "These connectors will write a bad quality to the plant:",
        writing.map((connector) => connector.name),
      ),
    );
    following([keep], () => (losses.hidden = keep.checked));
    const content = ["Its tuning ends.", losses, models.length > 0 && check(keep, "Keep the models, as ordinary ones")];
    ask({ question: `Delete the fleet ${name}?`, content, yes: "Delete fleet" }, async () => {
      await remove(path, { keep_models: keep.checked });
      toast(`Deleted ${name}, ${keep.checked ? "and kept" : "with"} its ${count(models.length, "model")}.`);
      go("/fleets");
    });
  }
  return button("Delete fleet", review, ".danger");
}

function actionsOn({ name, finished }, path) {
  const consequence = "Members that are not yet tuned get no new version. Those that are keep theirs.";
  const cancel = () =>
    carefulButton("Cancel tuning", `Cancel the tuning of ${name}?`, consequence, () => post(`${path}/cancel`));
  return (
    can("admin") && [
      finished ? link(`/tune-fleet?fleet=${name}`, "Tune again", ".button") : cancel(),
      deleteButton(name, path),
    ]
  );
}

export async function fleetPage(name) {
  const path = `v1/fleets/${name}`;
  let [fleet, presets] = await Promise.all([get(path), get("v1/presets")]);
  const [actions, progress, members, settings] = [h(".row"), h("section.card"), h(".stack"), h("")];
  const search = input({ type: "search", placeholder: "Search", "aria-label": "Search the members", oninput: show });

  function show() {
    refill(actions, link(`/models?search=${name}`, "Present values", ".button"), actionsOn(fleet, path));
    refill(progress, state(fleet));
    refill(members, membersTable(fleet.members, search.value));
    refill(settings, recipeFacts(fleet.recipe, presets));
  }

  async function refresh() {
    fleet = await get(path);
    show();
  }

  show();
  const list = card({ title: "Members", about: "Those that need someone come first.", actions: search }, members);
  const about = [`${count(fleet.counts.total, "member")} on `, link(`/datasets/${fleet.dataset}`, fleet.dataset)];
  return [
    heading(fleet.name, about, actions),
    watched(1.5, refresh, h(".stack", progress, list)),
    card({ title: "What ran" }, settings),
  ];
}
