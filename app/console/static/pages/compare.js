import { h } from "../lib/dom.js";
import { choices, field, numberIn, numberInput } from "../lib/forms.js";
import { needs } from "./guard.js";
import { designName } from "./recipe/designs.js";
import { jobForm } from "./recipe/job-form.js";
import { designChoices } from "./recipe/settings.js";

const TITLE = "Compare methods";
const AT_FIRST = ["linear", "gpr", "boost"];
const SEEDS = 3;

function entrants(offered, base) {
  const { options, designFor } = designChoices(offered, base);
  const rivals = (base.compare ?? []).map((design, place) => [
    `${place}`,
    `As before: ${designName(design, offered.presets)}`,
  ]);
  const earlier = base.method ? [options[0], ...rivals] : [];
  const usual = rivals.length ? [] : AT_FIRST.filter((method) => method !== base.method);
  const boxes = choices(
    "Methods",
    [...earlier, ...options.slice(base.method ? 1 : 0)],
    [...earlier.map(([key]) => key), ...usual],
  );
  const repeats = numberInput({
    min: 1,
    max: 100,
    step: 1,
    required: true,
    value: rivals.length ? base.repeats : SEEDS,
  });

  function read() {
    const [first, ...compare] = boxes.ticked().map((key) => base.compare?.[key] ?? designFor(key));
    if (!compare.length) throw new Error("Tick at least two methods.");
    return { ...first, compare, repeats: numberIn(repeats), promote: "never" };
  }

  const seeds = field("Runs of each", repeats, "Each with another seed, to show what is luck.");
  return { main: [boxes, h(".fields", seeds)], read };
}

export const comparePage = needs("admin", TITLE, (query) => {
  const page = {
    path: "/compare",
    title: TITLE,
    about: "Each method is tuned on the same rows, and scored on the same rows that none of them has seen.",
    naming: (exists) =>
      exists
        ? "The result is kept as a version of this model, which does not go live."
        : "The result is kept in a new model, which answers by the first method ticked.",
    action: "Start comparing",
  };
  return jobForm(page, query, (offered, base) => [entrants(offered, base)]);
});
