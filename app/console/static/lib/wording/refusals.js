// The console's own words for an error's `code`.
//
// Each entry is a text, or [text, where to go, the link's text]. "…" stands for the service's first sentence, which
// names the cause. A code with no entry gets the service's own sentences, made plain.
import { DATA_REFUSALS } from "./data.js";
import { plain, sentences, term } from "./plain.js";

/** In place of where to go: the same page, read again. */
export const AGAIN = Symbol("again");

const REFUSALS = {
  ...DATA_REFUSALS,
  no_answer: "The service does not answer. Check that it is running, and that this computer can reach it.",
  proxy: "A proxy answered in place of the service. Check that both are running.",
  database_unavailable: "The service cannot reach its database just now. Try again in a moment.",
  disk_full: "The server's disk is full, so nothing was stored. Ask whoever runs it to make room.",
  internal_error: "The service failed at this. Try again, and if it fails again, ask whoever runs it to read its log.",
  missing_key: "You have been signed out. Sign in again.",
  invalid_key: "This key is unknown, or has been revoked. Check that all of it was copied, or ask an admin for one.",
  insufficient_scope: "The key that you signed in with may not do this. Ask an admin.",
  too_many_failures: "Too many wrong keys came from this computer. Wait a minute, and try again.",
  cross_site: "A proxy has changed this request, so the service refused it. Open the console at its own address.",
  not_found: ["There is nothing at this address.", "/", "Go to the overview"],
  changed_meanwhile: [
    "Someone else changed this while you were editing it, so nothing was saved.",
    AGAIN,
    "Show their change",
  ],
  unknown_model: ["This model does not exist, or has been deleted.", "/", "See the models"],
  unknown_version: ["This model has no such version.", "/", "See the models"],
  dataset_gone: ["… Upload it again under the same name.", "/upload", "Upload a file"],
  dataset_changed: "… Add that column again, or tune a new version.",
  bad_alert: "The chance that clears an alert must not be above the one that raises it.",
  unknown_permit: "… Add it first, or choose another.",
  bad_channel: "This address cannot be used. Check that all of it is there.",
  unknown_alert: ["This alert does not exist, or has been deleted.", "/alerts/alerts", "See the alerts"],
  unknown_channel: ["That channel has been deleted meanwhile.", AGAIN, "Show what there is"],
  no_estimate_then: "The sensor has no estimate for that time. Choose a later one.",
};

const UNEXPLAINED = "The service could not use this request. Load the page anew, and try again.";

const COMPLAINTS = [
  [/^Extra inputs are not permitted/, "does not apply here"],
  [/^Field required/, "is needed"],
  [/^String should match pattern.*/, "has characters that are not allowed"],
  [/^(Input|String|List|Dictionary|Value|URL) should (.*?)(?: after validation.*)?$/, "must $2"],
];

/** The service lists what is wrong with a request as "place.in.body: complaint; …". */
function complaints(detail) {
  const each = detail.split(/; (?=[\w.[\]-]+: )/).map((part) => {
    const [, place, complaint = part] = part.match(/^(.*?): (.*)$/s) ?? [];
    const [pattern, words] = COMPLAINTS.find(([pattern]) => pattern.test(complaint)) ?? [];
    if (!pattern) return plain(complaint.replace(/\.?$/, "."));
    return `“${term(place.split(".").findLast(isNaN) ?? place)}” ${complaint.replace(pattern, words)}.`;
  });
  return [...new Set(each)].join(" ");
}

/** An Error for people. It has the `code`, `detail` and `status` of the service's, and may have a `way` forward. */
export function refusal({ code, detail = "", status }) {
  const [text, ...way] = [REFUSALS[code] ?? []].flat();
  const general = code === "invalid_request" ? complaints : plain;
  const message = text?.replace("…", () => plain(sentences(detail)[0] ?? "")) ?? (general(detail) || UNEXPLAINED);
  return Object.assign(new Error(message), { code, detail, status, way: way.length > 0 && way });
}

/** Whether the same request may succeed in a moment. */
export const mayPass = (error) => error.code === "no_answer" || error.code === "proxy" || error.status >= 500;
