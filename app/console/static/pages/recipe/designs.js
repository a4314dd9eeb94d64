// A design is how a model is found: a method with its optimizer and settings, or a published system.
import { get, same } from "../../lib/api.js";
import { listed } from "../../lib/format.js";

const METHODS = {
  auto: "Race of all methods",
  linear: "Ridge regression",
  gpr: "Gaussian process",
  svr: "Support vector regression",
  rbf: "Radial basis network",
  grnn: "General regression network",
  cbr: "Case-based reasoning",
  boost: "Boosted trees",
};

// The fields of a design beside its preset and its method, with their words.
const PARTS = {
  optimizer: "optimizer",
  search: "search",
  options: "options",
  parameters: "fixed parameters",
  inputs: "scaling",
  validation: "validation",
};
export const DESIGN_FIELDS = ["preset", "method", ...Object.keys(PARTS)];

export const designOf = (recipe) => Object.fromEntries(DESIGN_FIELDS.map((name) => [name, recipe[name]]));

const methodName = (method) => METHODS[method] ?? method;

/** What a design really is. It is called a published system only if none of that system's settings is changed. */
export function designName(design, presets) {
  const [published, system] = [presets[design.preset], design.preset?.toUpperCase()];
  if (!published) return methodName(design.method);
  if (design.method !== published.method) return `${methodName(design.method)}, on the inputs of ${system}`;
  const changed = Object.keys(PARTS).filter((part) => !same(design[part], published[part]));
  return changed.length
    ? `${system} with its ${listed(changed.map((part) => PARTS[part]))} changed`
    : `${system}, as published`;
}

/** What this service offers: `designs` by a key, `optimizers`, `metrics`, and the `presets` for `designName`. */
export async function catalogue() {
  const [presets, schema] = await Promise.all([get("v1/presets"), get("openapi.json")]);
  const { properties } = schema.components.schemas.JobRequest;
  const values = (name) => (properties[name].anyOf?.[0] ?? properties[name]).enum;
  const designs = Object.fromEntries([
    ...values("method").map((method) => [method, { title: methodName(method), design: { method } }]),
    ...Object.keys(presets).map((preset) => [
      preset,
      { title: designName(presets[preset], presets), design: { preset } },
    ]),
  ]);
  return { designs, presets, optimizers: values("optimizer"), metrics: values("metric") };
}
