import { h } from "../lib/dom.js";

const KEPT_SECONDS = 60;

/** Has the browser save `parts`, which are texts or bytes, as one file. */
export function offerFile(name, parts) {
  const href = URL.createObjectURL(new Blob(parts, { type: "application/octet-stream" }));
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 1000 * KEPT_SECONDS);
}
