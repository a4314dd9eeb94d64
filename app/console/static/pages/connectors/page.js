import { get, queryText, tagOf } from "../../lib/api.js";
import { h, refill } from "../../lib/dom.js";
import { count } from "../../lib/format.js";
import { follow, watched } from "../../lib/live.js";
import { heading, link, notice, prose, tabs } from "../../lib/parts.js";
import { can } from "../../lib/session.js";
import { plain } from "../../lib/wording/plain.js";
import { addTagsTab } from "./add-tags.js";
import { PROTOCOLS } from "./protocols.js";
import { pauseButton, settingsTab } from "./settings.js";
import { stateBadge } from "./state.js";
import { tagsTab } from "./tags.js";
import { ownCertificateButton, trustCard } from "./trust.js";
import { writeBackTab } from "./write-back.js";

function trouble(context, current) {
  const { state, error, waiting, dropped, offered_certificate: offered } = current;
  if (offered) return trustCard(context, current);
  const ways = can("admin") && [
    error?.includes("`certificate`") && ownCertificateButton(current),
    link(`/connectors/${current.name}/settings${queryText(context.query)}`, "Check the settings", ".button"),
  ];
  return [
    state === "failing" && h(".notice.bad.spread", h("p", prose(plain(error)), " It keeps trying."), h(".row", ways)),
    state === "failing" && waiting > 0 && notice("uncertain", `Waiting to be stored: ${count(waiting, "sample")}.`),
    dropped > 0 && notice("uncertain", `Lost, since they could not be stored in time: ${count(dropped, "sample")}.`),
  ];
}

export async function connectorPage(name, tab, query) {
  const path = `v1/connectors/${name}`;
  const connector = await get(path);
  const [state, troubles, watchers] = [h("span"), h(".stack"), []];

  /** Shows `content`, and calls `show` with the connector as it is now, once a second. */
  function whileLive(show, content) {
    watchers.push(show);
    show(connector);
    return content;
  }

  async function refresh() {
    const current = await get(path);
    for (const show of watchers) show(current);
  }

  const context = { connector, path, query, whileLive };
  whileLive((current) => refill(state, stateBadge(current)));
  whileLive((current) => refill(troubles, trouble(context, current)));
  const views = {
    tags: ["Tags", tagsTab],
    add: can("admin") && ["Add tags", addTagsTab],
    write: ["Write-back", writeBackTab],
    settings: can("admin") && ["Settings", settingsTab],
  };
  const [sections, content] = await tabs(
    (view) => `/connectors/${name}/${view}${queryText(query)}`,
    views,
    tab,
    context,
  );
  // A server can be browsed only once it is connected, so until then its state is part of what the page is built from.
  const waits = connector.state !== "connected" && ["add", "write"].includes(tab);
  const summary = h("p.muted.row", state, `${PROTOCOLS[connector.kind].title} · ${connector.url}`);
  return [
    heading(connector.name, null, can("admin") && pauseButton(context)),
    follow(path, connector, (current) => [tagOf(current), waits && current.state === "connected"]),
    watched(1, refresh, h(".stack", summary, troubles, sections, content)),
  ];
}
