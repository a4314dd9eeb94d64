// Who is signed in. It only decides what is offered: the API checks every request itself.
import { get, post, remove } from "./api.js";
import { showAgain } from "./visit.js";

const PATH = "console/session";

const RENEW_SECONDS = 3600;

/** Null when nobody is signed in, and undefined until the service has said. */
export let caller;

export const can = (scope) => caller?.scope === "admin" || caller?.scope === scope;

/** A screen that is in use is never signed out. If this fails, the next hour's will do. */
const renew = () => caller && post(`${PATH}/renewal`).catch(() => null);

export async function resume() {
  caller = await get(PATH);
  renew();
}

export async function signIn(key) {
  caller = await post(PATH, { key });
}

export async function signOut() {
  await remove(PATH);
  caller = null;
}

addEventListener("signedout", () => {
  caller = undefined;
  showAgain();
});
setInterval(renew, 1000 * RENEW_SECONDS);
