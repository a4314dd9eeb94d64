import { queryText } from "../lib/api.js";
import { link } from "../lib/parts.js";
import { can } from "../lib/session.js";
import { needs } from "./guard.js";
import { jobForm } from "./recipe/job-form.js";
import { designFields, promoteField } from "./recipe/settings.js";

const TITLE = "Tune a model";

export const tuneLink = (query, text = TITLE, look = ".primary") =>
  can("admin") && link(`/tune${queryText(query)}`, text, `.button${look}`);

/** Leads to the form with the settings of a job or a version. */
export const tuneAgainLink = ({ id, model, version }, text) =>
  tuneLink(id ? { job: id } : { model, version }, text, "");

export const tunePage = needs("admin", TITLE, (query) => {
  const page = {
    path: "/tune",
    title: TITLE,
    about: "Some rows are kept aside, so that the model is scored on data that it has never seen.",
    naming: (exists) => (exists ? "This model gets a new version." : "Callers will ask for it by this name."),
    action: "Start tuning",
    actions: link(`/compare${queryText(query)}`, "Compare methods", ".button"),
  };
  return jobForm(page, query, (offered, base) => [designFields(offered, base), promoteField()]);
});
