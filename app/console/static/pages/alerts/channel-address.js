// The fields from which a channel's URL is made, so that nobody has to know Apprise's.
import { queryText } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { field, input, numberIn, numberInput, select } from "../../lib/forms.js";

/** `convert` gives the service's form of a pasted address, or nothing if it is of another kind. */
function pasted(hint, convert) {
  const url = input({ required: true, spellcheck: "false" });
  function read() {
    const converted = convert(url.value.trim());
    if (!converted) throw new Error(`This address is of another kind. ${hint}`);
    return converted;
  }
  return { content: field("Address", url, hint), read };
}

const webhook = () =>
  pasted(
    "Paste an address that starts with http:// or https://. It gets each event, signed.",
    (url) => /^https?:\/\//i.test(url) && url,
  );

const slack = () =>
  pasted("Paste the address of an incoming webhook, which starts with https://hooks.slack.com/services/.", (url) => {
    const [, tokens] = url.match(/^(?:https:\/\/hooks\.slack\.com\/services\/|slack:\/\/)(.+)$/) ?? [];
    return tokens && `slack://${tokens}`;
  });

const WORKFLOW =
  /^https:\/\/([^/]+)(\/powerautomate\/automations\/direct(?:\/cu\/(\d+))?)?\/workflows\/([^/]+)\/triggers\/[^?]+(\?.+)$/;

const teams = () =>
  pasted("Paste the address of a Teams workflow that posts what a webhook receives.", (url) => {
    const [, host, automate, route, workflow, query] = url.match(WORKFLOW) ?? [];
    if (!host) return /^workflows?:\/\//.test(url) && url;
    return `workflows://${host}/${workflow}/${query}${automate ? "&pa=yes" : ""}${route ? `&route=${route}` : ""}`;
  });

const SECURITIES = [
  ["starttls", "STARTTLS"],
  ["ssl", "TLS"],
  ["insecure", "None"],
];

function mail() {
  const [to, from] = [true, false].map((multiple) => input({ type: "email", required: true, multiple }));
  const host = input({ required: true, pattern: "[\\w.\\-]+", title: "A name such as mail.plant.example" });
  const port = numberInput({ min: 1, max: 65535, step: 1, placeholder: "Usual" });
  const [security, user, pass] = [
    select(SECURITIES),
    input(),
    input({ type: "password", autocomplete: "new-password" }),
  ];

  function read() {
    const server = [host.value, numberIn(port)].filter(Boolean).join(":");
    const query = {
      to: to.value,
      from: from.value,
      mode: security.value,
      user: user.value || null,
      pass: pass.value || null,
    };
    // Apprise reads a plus as itself.
    return `${security.value === "insecure" ? "mailto" : "mailtos"}://${server}${queryText(query).replaceAll("+", "%20")}`;
  }

  const content = h(
    ".fields",
    field("Send to", to, "Put commas between several."),
    field("Send from", from),
    field("Mail server", host),
    field("Port", port),
    field("Encryption", security),
    field("User, if any", user),
    field("Password", pass),
  );
  return { content, read };
}

export const KINDS = {
  webhook: ["Webhook", webhook],
  mail: ["Email", mail],
  slack: ["Slack", slack],
  teams: ["Microsoft Teams", teams],
};

/** An element with `url()`. */
export function addressFields(first) {
  const place = h(".stack");
  let own;
  const onchange = () => fill(place, (own = KINDS[kind.value][1]()).content);
  const kind = select(
    Object.entries(KINDS).map(([name, [title]]) => [name, title]),
    first,
    { onchange },
  );
  onchange();
  return Object.assign(h(".stack", field("Kind", kind), place), { url: () => own.read() });
}
