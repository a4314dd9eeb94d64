import { heading, link, notice } from "../lib/parts.js";
import { can, caller } from "../lib/session.js";

const KEYS = { write: "a write or an admin key", admin: "an admin key" };

/** `page`, for keys of this scope. Others are told so, and are not offered a form that would be refused. */
export function needs(scope, title, page) {
  const refused = () => [
    heading(title, null, link("/", "Overview", ".button")),
    notice("idle", `This takes ${KEYS[scope]}, and you are signed in with a ${caller.scope} key. Ask an admin.`),
  ];
  return (...address) => (can(scope) ? page(...address) : refused());
}
