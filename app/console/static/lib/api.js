// Every request that the console makes.
import { isAbandoned, visit } from "./visit.js";
import { refusal } from "./wording/refusals.js";

/** Where the service is, with the path prefix if there is one. */
export const root = new URL("../../../", import.meta.url);
const READ_SECONDS = 60;
const tags = new WeakMap();
let clockError = 0;

/** The time by the service's clock, since that of a screen on a wall may be hours out. */
export const now = () => Date.now() - clockError;

/** The entity tag that came with an answer. */
export const tagOf = (answer) => tags.get(answer);

export function queryText(query = {}) {
  const pairs = Object.entries(query).flatMap(([name, value]) => [value ?? []].flat().map((item) => [name, item]));
  return pairs.length ? `?${new URLSearchParams(pairs)}` : "";
}

export const address = (path, query) => new URL(path + queryText(query), root).href;

function noAnswer(error) {
  throw isAbandoned(error) ? error : refusal({ code: "no_answer" });
}

async function call(method, path, { query, body, signal, tag, raw }) {
  const asked = Date.now();
  const response = await fetch(address(path, query), {
    method,
    signal,
    cache: "no-store",
    headers: { "X-Requested-With": "softgauge", ...(tag && { "If-Match": tag }) },
    body: body instanceof Blob ? body : JSON.stringify(body),
  }).catch(noAnswer);
  if (!response.ok) {
    const { code = "proxy", detail } = await response.json().catch(() => ({}));
    if (code === "missing_key") dispatchEvent(new Event("signedout"));
    throw refusal({ code, detail, status: response.status });
  }
  if (raw) return response;
  // The header is up to two seconds old, so only a prompt answer with a clear difference counts.
  const difference = Date.now() - Date.parse(response.headers.get("Date"));
  if (Date.now() - asked < 1000 && !isNaN(difference)) clockError = Math.abs(difference) > 5000 ? difference : 0;
  const answer = response.status === 204 ? null : await response.json().catch(noAnswer);
  if (answer && response.headers.has("ETag")) tags.set(answer, response.headers.get("ETag"));
  return answer;
}

export const get = (path, query) =>
  call("GET", path, { query, signal: AbortSignal.any([visit(), AbortSignal.timeout(1000 * READ_SECONDS)]) });

/** The response itself, for a file. */
export const getFile = (path, query) => call("GET", path, { query, signal: visit(), raw: true });

export const post = (path, body, query) => call("POST", path, { query, body });
export const put = (path, body) => call("PUT", path, { body });
export const remove = (path, query) => call("DELETE", path, { query });

/** Use `change` or `save` instead, which lose nobody's work. */
export const patch = (path, body, tag) => call("PATCH", path, { body, tag });

/** The items of every page of a list. */
export async function all(path, query) {
  const items = [];
  for (let offset = 0; offset != null;) {
    const page = await get(path, { ...query, offset, limit: 1000 });
    items.push(...page.items);
    offset = page.next;
  }
  return items;
}

/** A handler for `catch`, for a thing that may have been deleted. */
export function ifGone(error) {
  if (error.status !== 404) throw error;
  return null;
}

const TRIES = 4;

/** Patches with what `edit` makes of the present state, and starts again if someone else gets in between. */
export async function change(path, edit) {
  for (let attempt = 1; ; attempt++) {
    // Not `get`: leaving the page must not drop a change that was asked for.
    const current = await call("GET", path, {});
    try {
      return await patch(path, edit(current), tagOf(current));
    } catch (error) {
      if (error.status !== 412 || attempt === TRIES) throw error;
    }
  }
}

const sorted = (_, value) => (value?.constructor === Object ? Object.entries(value).sort() : value);

export const same = (one, other) => JSON.stringify(one ?? null, sorted) === JSON.stringify(other ?? null, sorted);

/** Saves those of a form's `fields` that differ from what it was filled with, unless someone else has changed them. */
export const save = (path, seen, fields) =>
  change(path, (current) => {
    const edited = Object.entries(fields).filter(([name, value]) => !same(value, seen[name]));
    const clash = edited.some(([name, value]) => !same(current[name], seen[name]) && !same(current[name], value));
    if (clash) throw refusal({ code: "changed_meanwhile" });
    return Object.fromEntries(edited);
  });
