import { get, queryText } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { heading, link, notice, tabs } from "../../lib/parts.js";
import { can } from "../../lib/session.js";
import { modelAlertsTab } from "../alerts/page.js";
import { permitsTab } from "../permits/outlook.js";
import { tuneAgainLink } from "../tune.js";
import { accuracyTab } from "./accuracy.js";
import { forecastTab } from "./forecast.js";
import { inputsTab } from "./inputs.js";
import { reportTab } from "./report.js";
import { settingsTab } from "./settings.js";
import { snippetsTab } from "./snippets.js";
import { KINDS, subjectOf } from "./subject.js";
import { trackingTab } from "./tracking.js";
import { promoteButton, versionsTab } from "./versions.js";
import { whatIfTab } from "./what-if.js";
import { whyTab } from "./why.js";

function viewsOf({ model: { task }, version, dataset, which }) {
  const isWatched = task !== "table" && !which.version;
  return {
    forecast: task === "forecast" && ["Forecast", forecastTab],
    tracking: task !== "table" && ["Tracking", trackingTab],
    why: task === "sensor" && dataset && ["Why it moved", whyTab],
    permits: isWatched && ["Permits", permitsTab],
    alerts: isWatched && ["Alerts", modelAlertsTab],
    report: isWatched && dataset && ["Report", reportTab],
    accuracy: ["Accuracy", accuracyTab],
    inputs: version.recipe.features.length > 0 && ["Inputs", inputsTab],
    "what-if": task !== "forecast" && ["What if", whatIfTab],
    versions: ["Versions", versionsTab],
    connect: ["Connect", snippetsTab],
    settings: can("admin") && ["Settings", settingsTab],
  };
}

export async function modelPage(name, tab, query) {
  const model = await get(`v1/models/${name}`);
  const subject = await subjectOf(model, query.version);
  const { version, which, dataset } = subject;
  const { target, task, fleet } = model;
  const source = dataset ? link(`/datasets/${dataset.name}`, dataset.name) : `${version.dataset} (deleted)`;
  const state = `version ${version.version}${which.version ? "" : " (live)"}`;
  const member = fleet && [" in the fleet ", link(`/fleets/${fleet}`, fleet)];
  const about = [`${subject.quantity} · ${KINDS[task]} on `, source, member, ` · ${state}`];
  const lab = task === "sensor" && can("write") && `/datasets/${version.dataset}/lab${queryText({ column: target })}`;
  const actions = dataset && [
    lab && link(lab, "Enter a lab result", ".button"),
    tuneAgainLink(version, "Tune a new version"),
  ];
  const notLive = h(
    ".spread",
    h("p", "This version is not live. Callers get ", link(`/models/${name}`, `version ${model.live}`), "."),
    promoteButton(model, version),
  );
  return [
    heading(model.name, about, actions),
    subject.following,
    which.version && notice("info", notLive),
    await tabs(subject.tabPath, viewsOf(subject), tab, subject),
  ];
}
