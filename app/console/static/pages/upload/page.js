import { all, post } from "../../lib/api.js";
import { browserZone } from "../../lib/clock.js";
import { fill, h } from "../../lib/dom.js";
import { count, listed } from "../../lib/format.js";
import * as forms from "../../lib/forms.js";
import { card, heading, notice, problem, toast } from "../../lib/parts.js";
import { go, isAbandoned, newestOnly } from "../../lib/visit.js";
import { needs } from "../guard.js";
import { dropZone } from "./drop-zone.js";
import { optionFields, optionsNamedIn, otherOptions } from "./options.js";
import { didDo, previewCard, wouldDo } from "./preview.js";

const { field } = forms;

const question = (text, fields) =>
  card({ title: "This file needs an answer from you" }, notice("uncertain", text), fields);

const clash = ({ would_replace: columns }) =>
  `Most of the stored values that it meets in ${listed(columns)} would be replaced. ` +
  "If these are other quantities under the same names, give them a prefix, such as in_.";

/** The fields that say where a file goes, with `target()` for the dataset that it is added to. */
function destination(datasets, into) {
  const options = datasets.filter((dataset) => !dataset.read_only).map(({ name }) => [name, `Add to ${name}`]);
  const place = forms.select([["", "A new dataset"], ...options], into);
  const [name, zone] = [forms.newNameInput("", datasets), forms.zoneSelect(browserZone, ["", "As the dataset"])];
  const naming = field("Dataset name", name, forms.NAME_HINT);
  forms.following([place], () => {
    forms.offer(!place.value, naming);
    zone.options[0].disabled = !place.value;
    zone.value = place.value ? "" : browserZone;
  });
  const fields = h(
    ".fields",
    field("Store in", place),
    naming,
    field("Time zone", zone, "Of the file's times that state no offset."),
  );
  return { fields, place, name, zone, target: () => datasets.find(({ name }) => name === place.value) };
}

/** With `into`, the file's rows are added to that dataset. */
export const uploadPage = needs("write", "Upload a file", async ({ into }) => {
  const datasets = await all("v1/datasets");
  const { fields, place, name, zone, target } = destination(datasets, into);
  const [result, overrides, saveButton] = [h(".stack"), h(""), forms.submit("Save dataset")];
  const corrections = h("details.card", { hidden: true }, h("summary", "Correct the reading"), overrides);
  const saving = h("section.card", { hidden: true }, forms.form(save, fields, h(".row", saveButton)));
  // `shown` is the preview on the screen with all that made it. Nothing else is ever sent to be stored.
  let file, shown;

  const preview = async (bytes, options) => post("v1/datasets/preview", await bytes, options);

  const attempt = newestOnly(async (bytes, options) => {
    try {
      return { found: await preview(bytes, options) };
    } catch (error) {
      // Read as plainly as can be, a refused file may still tell its columns and sheets, to pick the answer from.
      const plainly = { ...options, dataset: undefined, timezone: "UTC", key_column: "", series_column: "" };
      return { error, outline: error.status === 422 && (await preview(bytes, plainly).catch(() => null)) };
    }
  });

  function learn(reading, isTrue) {
    const { choices } = reading.reading;
    file.columns = reading.columns.map((column) => column.name);
    file.sheets = choices.sheet_names;
    if (isTrue) file.found = { ...choices, time_column: reading.time_column, key_column: reading.key_column };
  }

  function show({ found, error, outline }) {
    [file.found, file.isRefused] = [{}, !found];
    if (found || outline) learn(found || outline, Boolean(found));
    const clashes = found?.would_replace.length > 0;
    const asked = clashes ? ["prefix", "replace"] : optionsNamedIn(error?.detail ?? "");
    const noted = found ? optionsNamedIn(found.reading.notes.join()) : [];
    // What has been answered stays in view, so that it can be taken back.
    const answered = corrections.open ? [] : Object.keys(file.chosen);
    const atHand = [...new Set([...(file.sheets?.length > 1 ? ["sheet"] : []), ...noted, ...answered])];
    const fieldsOf = (names) => optionFields(names, file, read);
    const others = atHand.filter((option) => !asked.includes(option));
    fill(
      result,
      clashes && question(clash(found), fieldsOf(asked)),
      found && previewCard(found, target(), fieldsOf(others)),
      error && (error.status === 422 ? question(error.message, fieldsOf([...asked, ...others])) : problem(error)),
      error && error.status !== 422 && h(".row", forms.button("Read it again", read)),
    );
    const inView = error && error.status !== 422 ? [] : [...asked, ...others];
    fill(overrides, fieldsOf(otherOptions(inView)));
  }

  async function read() {
    const [bytes, options] = [file.bytes, { ...file.chosen, timezone: zone.value || undefined }];
    const dataset = target()?.name;
    [shown, saveButton.disabled, result.ariaBusy] = [null, true, "true"];
    fill(saveButton, dataset ? "Add the rows" : "Save dataset");
    if (!result.hasChildNodes()) fill(result, h("p.muted", { role: "status" }, "Reading the file…"));
    try {
      const outcome = await attempt(bytes, { ...options, dataset });
      const focused = document.activeElement.name;
      show(outcome);
      if (outcome.found?.would_replace.length === 0) shown = { bytes, options, dataset, found: outcome.found };
      [saveButton.disabled, result.ariaBusy, corrections.hidden] = [!shown, null, false];
      if (focused) document.querySelector(`main [name=${focused}]`)?.focus();
    } catch (error) {
      if (!isAbandoned(error)) throw error;
    }
  }

  async function add({ bytes, options, dataset, found }) {
    // Others write too, so the preview may be old by now.
    const fresh = await preview(bytes, { ...options, dataset });
    if (fresh.replaced !== found.replaced || fresh.timezone !== found.timezone) {
      await read();
      throw new Error("The dataset has changed since the preview, so nothing was stored. Check the new preview.");
    }
    async function write() {
      const written = await post(`v1/datasets/${dataset}/rows`, await bytes, {
        ...options,
        reason: reason.value || null,
      });
      toast(didDo(written), written.replaced || written.hidden ? "uncertain" : "good");
      go(`/datasets/${dataset}`);
    }
    const reason = forms.input({ maxlength: 500 });
    if (!fresh.replaced) return write();
    const content = [wouldDo(fresh), field("Reason (optional)", reason, "It is kept with the old values.")];
    const asking = `Replace ${count(fresh.replaced, "value")} in ${dataset}?`;
    return forms.ask({ question: asking, content, yes: "Replace them" }, write);
  }

  async function save() {
    if (shown.dataset) return add(shown);
    const made = await post("v1/datasets", await shown.bytes, { ...shown.options, name: name.value });
    toast(`Saved ${count(made.rows, "row")} as ${made.name}.`);
    go(`/datasets/${made.name}`);
  }

  function take(picked) {
    // A copy, since the file may be saved again between its preview and its upload.
    const bytes = picked.arrayBuffer().then((content) => new Blob([content]));
    file = { bytes, chosen: {} };
    name.value = forms.freeName(picked.name.replace(/\.\w+$/, ""), datasets);
    name.setCustomValidity("");
    saving.hidden = false;
    fill(result);
    read();
  }

  for (const control of [place, zone]) control.addEventListener("change", read);
  const title = target()
    ? heading(`Add a file to ${into}`, "Rows are matched by time, so a lab sheet needs no aligning.")
    : heading("Upload a file");
  return [title, dropZone(take), result, corrections, saving];
});
