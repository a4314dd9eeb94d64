import { heading, tabs } from "../../lib/parts.js";
import { needs } from "../guard.js";
import { channelList } from "./channels.js";
import { eventLog } from "./events.js";
import { changeAlertPage, newAlertPage } from "./form.js";
import { alertList } from "./list.js";

const VIEWS = { events: ["Events", eventLog], alerts: ["Alerts", alertList], channels: ["Channels", channelList] };

/** What follows #/alerts/ is a tab or a form, and never an alert's name, which could be any of those. */
export async function alertsPage(view, _, query) {
  if (view === "new") return needs("admin", "New alert", newAlertPage)(query);
  if (view === "change") return needs("admin", "Change an alert", changeAlertPage)(query);
  return [heading("Alerts"), await tabs((name) => `/alerts/${name}`, VIEWS, view, { show: query.show })];
}

export function modelAlertsTab({ model: { name: model }, clock }) {
  return [alertList({ model }), eventLog({ model, clock })];
}
