import { all, get, remove, same, save } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { count, listed } from "../../lib/format.js";
import * as forms from "../../lib/forms.js";
import { card, facts, link, toast } from "../../lib/parts.js";
import { go, showAgain } from "../../lib/visit.js";
import { term } from "../../lib/wording/plain.js";
import { connectionFields } from "./connect.js";
import { interruption } from "./state.js";
import { fingerprint, ownCertificateButton } from "./trust.js";

const { affected, carefulButton, durationInput, field, select } = forms;

/** For a dialog: what stops when the connector does. */
async function stoppage(path) {
  const { read, write, dataset } = await get(path);
  const tags = Object.keys(read).length;
  const fed = (await all("v1/models")).filter((model) => tags && model.dataset === dataset && model.task !== "table");
  return [
    tags > 0 && `${count(tags, "tag")} will turn bad, and ${dataset} gets no more samples. Those that are stored stay.`,
    affected(
      "These models lose their feed:",
      fed.map(({ name }) => link(`/models/${name}`, name)),
    ),
    affected("The plant gets a bad quality, and no more values, for:", Object.keys(write)),
  ];
}

function connectionCard({ connector, path }) {
  const connection = connectionFields(select([connector.kind]), connector);
  const interval = durationInput(connector.interval_seconds);
  const silence = durationInput(connector.max_silence_seconds, "Never", 60);
  const stamps = select(
    Object.entries({ source: "The server's clock", received: "Our clock, on arrival" }),
    connector.timestamps,
  );
  const authority = h(
    "textarea",
    { rows: 4, placeholder: "The system's own authorities" },
    connector.server_certificate,
  );
  const isMqtt = connector.kind === "mqtt";

  function review() {
    const wanted = {
      ...connection.read(),
      interval_seconds: interval.seconds() ?? connector.interval_seconds,
      max_silence_seconds: silence.seconds() ?? null,
      timestamps: stamps.value,
      ...(isMqtt && { server_certificate: authority.value.trim() ? authority.value : null }),
    };
    const changed = Object.keys(wanted).filter((name) => !same(wanted[name], connector[name]));
    if (!changed.length) return toast("Nothing was changed.");
    // The service refuses settings that would have no effect.
    const idle = {
      ...(wanted.security === "none" && { server_certificate: null, certificate_login: false }),
      ...(!wanted.username && connector.has_password && { password: null }),
    };
    async function store() {
      // A password is never shown, so its removal would not count as a change.
      await save(path, "password" in idle ? { ...connector, password: true } : connector, { ...wanted, ...idle });
      toast(`Saved ${listed(changed.map((name) => `“${term(name)}”`))}.`);
      showAgain();
    }
    const moved =
      changed.includes("url") &&
      affected(`These models will be written to ${wanted.url}:`, Object.keys(connector.write));
    const content = moved || interruption(connector);
    return content
      ? forms.ask({ question: `Change ${connector.name}?`, content, yes: "Save", look: "" }, store)
      : store();
  }

  const fields = h(
    ".fields",
    connection.fields,
    !isMqtt && field(term("interval_seconds"), interval),
    field(term("max_silence_seconds"), silence, "For tags that report regularly."),
    field(term("timestamps"), stamps, "The two must agree to ten seconds."),
  );
  const trust =
    isMqtt && field("The broker's authority", authority, "Its certificate as PEM text, if it is the plant's own.");
  return card({ title: "Connection" }, forms.form(review, fields, trust, h(".row", forms.submit("Save"))));
}

function certificatesCard({ connector }) {
  const trusted = connector.server_certificate;
  const shown = trusted && (trusted.includes("-----") ? "One that was given as PEM text" : fingerprint(trusted));
  const about = "The server must trust ours too. Most list it as rejected after the first try.";
  const isSecure = connector.kind === "opcua" && connector.security !== "none";
  return (
    isSecure &&
    card(
      { title: "Certificates", about, actions: ownCertificateButton(connector) },
      facts([["We trust", shown ?? "None yet"]]),
    )
  );
}

export function pauseButton({ connector, path }) {
  const { name, enabled } = connector;
  async function toggle() {
    await save(path, connector, { enabled: !enabled });
    toast(`${name} is ${enabled ? "paused" : "connecting"}.`);
    showAgain();
  }
  if (enabled)
    return carefulButton(
      "Pause",
      `Pause ${name}?`,
      async () => ["It disconnects, and keeps its settings.", ...(await stoppage(path))],
      toggle,
      "",
    );
  const writing = async () => [
    "It connects again.",
    affected("It starts writing these models to the plant:", Object.keys((await get(path)).write)),
  ];
  return carefulButton("Resume", `Resume ${name}?`, writing, toggle, ".primary");
}

export function settingsTab(context) {
  const { connector, path } = context;
  const loss = "Its settings and its password are deleted for good.";
  const actions = carefulButton(
    "Delete connector",
    `Delete ${connector.name}?`,
    async () => [loss, ...(await stoppage(path))],
    async () => {
      await remove(path);
      toast(`Deleted ${connector.name}.`);
      go("/connectors");
    },
  );
  return [connectionCard(context), certificatesCard(context), card({ title: "Delete", about: loss, actions })];
}
