// The two certificates of a secure OPC UA connection: the server's, which we trust, and ours, which it must.
import { save } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { button, carefulButton } from "../../lib/forms.js";
import { card, facts, notice, toast } from "../../lib/parts.js";
import { can } from "../../lib/session.js";
import { showAgain } from "../../lib/visit.js";
import { offerFile } from "../download.js";

export const fingerprint = (digits) => h("code.fingerprint", digits.toUpperCase().match(/\w\w/g).join(" "));

export function trustCard({ path }, connector) {
  const { subject, fingerprint: digits } = connector.offered_certificate;
  const shown = () =>
    facts([
      ["It names", subject],
      ["SHA-256 fingerprint", fingerprint(digits)],
    ]);
  const changed = () =>
    connector.server_certificate &&
    notice(
      "bad",
      "This is not the certificate that was trusted before. Either it was renewed, or this is another server.",
    );

  async function trust() {
    await save(path, connector, { server_certificate: digits });
    toast("The certificate is trusted.");
    showAgain();
  }

  const advice = "Trust it only if the server's own display shows the same fingerprint. It then gets the password.";
  const actions =
    can("admin") &&
    carefulButton(
      "Trust this certificate",
      `Trust ${connector.url}?`,
      () => [changed(), shown(), advice],
      trust,
      ".primary",
    );
  const about = "Nothing is read, and no password is sent, until an admin has trusted it.";
  return card({ title: "The server's certificate is not trusted", about }, changed(), shown(), h(".row", actions));
}

/** Servers take a client's certificate in its binary form. */
export function ownCertificateButton({ name, certificate }) {
  const bytes = () =>
    Uint8Array.from(atob(certificate.split("-----")[2].replace(/\s/g, "")), (letter) => letter.charCodeAt(0));
  return certificate && button("Download our certificate", () => offerFile(`softgauge-${name}.der`, [bytes()]));
}
