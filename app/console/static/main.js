// The frame around the pages, and which page an address shows.
import { address } from "./lib/api.js";
import { fill, h } from "./lib/dom.js";
import { button } from "./lib/forms.js";
import { silence } from "./lib/live.js";
import { failedPage, heading, link, toasts } from "./lib/parts.js";
import { caller, can, resume, signOut } from "./lib/session.js";
import { themeButton } from "./lib/theme.js";
import { beginVisit, showAgain, visit } from "./lib/visit.js";
import { alertsPage } from "./pages/alerts/page.js";
import { comparePage } from "./pages/compare.js";
import { connectPage } from "./pages/connectors/connect.js";
import { connectorsPage } from "./pages/connectors/list.js";
import { connectorPage } from "./pages/connectors/page.js";
import { datasetPage } from "./pages/dataset/page.js";
import { datasetsPage } from "./pages/datasets.js";
import { tuneFleetPage } from "./pages/fleets/form.js";
import { fleetsPage } from "./pages/fleets/list.js";
import { fleetPage } from "./pages/fleets/page.js";
import { jobPage } from "./pages/job/page.js";
import { jobsPage } from "./pages/jobs.js";
import { keysPage } from "./pages/keys.js";
import { modelPage } from "./pages/model/page.js";
import { overviewPage } from "./pages/overview/page.js";
import { signInPage } from "./pages/sign-in.js";
import { tunePage } from "./pages/tune.js";
import { uploadPage } from "./pages/upload/page.js";

// An address is #/section/name/tab?query. A section has its menu entry, its page, and a page for one of its things.
const SECTIONS = {
  models: ["models", overviewPage, modelPage],
  alerts: ["alerts", (query) => alertsPage("events", null, query), alertsPage],
  datasets: ["datasets", datasetsPage, datasetPage],
  upload: ["datasets", uploadPage],
  connectors: ["connectors", connectorsPage, connectorPage],
  connect: ["connectors", connectPage],
  jobs: ["jobs", jobsPage, jobPage],
  tune: ["jobs", tunePage],
  compare: ["jobs", comparePage],
  fleets: ["fleets", fleetsPage, fleetPage],
  "tune-fleet": ["fleets", tuneFleetPage],
  keys: ["keys", keysPage],
};

const [top, main] = [h("header.top"), h("main")];
const brand = () => [h("img", { src: address("console/static/icon.svg"), alt: "" }), "softgauge"];

function menu(current) {
  const entries = {
    models: "Overview",
    alerts: "Alerts",
    datasets: "Datasets",
    connectors: "Connectors",
    jobs: "Tuning",
    fleets: "Fleets",
    keys: can("admin") && "Keys",
  };
  const links = Object.entries(entries).map(
    ([name, title]) => title && h("a", { href: `#/${name}`, "aria-current": name === current && "page" }, title),
  );
  const leave = button("Sign out", () => signOut().then(showAgain), ".quiet");
  return [
    h("nav", { "aria-label": "Main" }, links, h("a", { href: address("docs") }, "API")),
    h(".account", h("small", `${caller.name} (${caller.scope})`), themeButton, leave),
  ];
}

async function content() {
  if (caller === undefined) await resume();
  const [path, search] = location.hash.slice(2).split("?");
  const [section, name, tab] = path.split("/");
  const [entry, list, one] = SECTIONS[Object.hasOwn(SECTIONS, section) ? section : "models"];
  fill(top, h("", link("/", brand(), ".brand"), caller ? menu(entry) : h(".account", themeButton)));
  if (!caller) return signInPage();
  const query = Object.fromEntries(new URLSearchParams(search));
  return one && name ? one(encodeURIComponent(name), tab, query) : list(query);
}

function focusOn(onTab) {
  const tab = main.querySelector("nav [aria-current]");
  tab?.scrollIntoView({ block: "nearest", inline: "center" });
  ((onTab && tab) || main.querySelector("[autofocus]") || main.querySelector("h1")).focus();
}

async function show({ quietly = false } = {}) {
  beginVisit();
  const [signal, onTab, scrolled] = [visit(), document.activeElement.matches("main nav a"), scrollY];
  // A dialog belongs to the page that opened it, and a page that is being left takes no more clicks.
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  if (!quietly) Object.assign(main, { ariaBusy: "true", inert: true });
  const page = await content().catch((error) => {
    if (!signal.aborted) return [heading("This page cannot be shown"), failedPage(error)];
  });
  if (signal.aborted) return;
  Object.assign(fill(main, page), { ariaBusy: null, inert: false });
  dispatchEvent(new Event("pageshown"));
  document.title = `${main.querySelector("h1").textContent} · softgauge`;
  if (quietly) scrollTo(0, scrolled);
  else focusOn(onTab);
}

document.body.append(top, silence, main, toasts);
addEventListener("hashchange", () => show());
addEventListener("showagain", ({ detail }) => show(detail));
show();
