// How to reach a server: the page for a new connector, and the fields that its settings share with it.
import { all, post, queryText } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import * as forms from "../../lib/forms.js";
import { heading } from "../../lib/parts.js";
import { go } from "../../lib/visit.js";
import { term } from "../../lib/wording/plain.js";
import { needs } from "../guard.js";
import { PROTOCOLS } from "./protocols.js";

const { field, following, input, offer, select } = forms;
const TITLE = "Add a connector";
const SECURITY = {
  sign_and_encrypt: ["Signed and encrypted", "You will be asked to trust the server's certificate."],
  sign: ["Signed", "Others on the network can read the values."],
  none: ["None", "Others on the network can read and change the values, and may read the password."],
};

/** The fields for the protocol that `kind` holds. An empty password leaves a stored one as it is. */
export function connectionFields(kind, connector = {}) {
  const url = input({ required: true, value: connector.url, spellcheck: "false", autocapitalize: "off" });
  const modes = Object.entries(SECURITY).map(([mode, [title]]) => [mode, title]);
  const [security, meaning] = [select(modes, connector.security), h("span")];
  const username = input({ value: connector.username, placeholder: "None" });
  const password = input({
    type: "password",
    autocomplete: "new-password",
    placeholder: connector.has_password && "As stored",
  });
  const [securing, signing] = [
    field(term("security"), security, meaning),
    [field(term("username"), username), field(term("password"), password)],
  ];

  following([kind, security], () => {
    const { scheme, port } = PROTOCOLS[kind.value];
    url.placeholder = `${scheme}://10.0.0.5:${port}`;
    meaning.textContent = SECURITY[security.value][1];
    offer(kind.value === "opcua", securing);
    offer(kind.value !== "modbus", ...signing);
  });

  function read() {
    const typed = url.value.trim();
    const user = (!username.disabled && username.value) || null;
    return {
      url: typed.includes("://") ? typed : `${PROTOCOLS[kind.value].scheme}://${typed}`,
      ...(!security.disabled && { security: security.value }),
      username: user,
      ...(password.value && !password.disabled && { password: password.value }),
    };
  }

  return { fields: [field(term("url"), url), securing, signing], read };
}

export const connectPage = needs("admin", TITLE, async ({ dataset, model }) => {
  const kind = select(Object.entries(PROTOCOLS).map(([name, { title }]) => [name, title]));
  const name = forms.newNameInput("plc", await all("v1/connectors"));
  const connection = connectionFields(kind);

  async function add() {
    const made = await post("v1/connectors", { name: name.value, kind: kind.value, ...connection.read() });
    go(`/connectors/${made.name}/${model ? "write" : "add"}${queryText({ dataset, model })}`);
  }

  const fields = h(
    ".fields",
    field("Protocol", kind),
    connection.fields,
    field("Connector name", name, forms.NAME_HINT),
  );
  return [
    heading(TITLE, "It changes nothing in the plant until you choose what it writes back."),
    h("section.card", forms.form(add, fields, h(".row", forms.submit("Connect")))),
  ];
});
