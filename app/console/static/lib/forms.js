// Everything that a form is made of.
export * from "./forms/actions.js";
export * from "./forms/confirm.js";
export * from "./forms/fields.js";
export * from "./forms/numbers.js";
export * from "./forms/times.js";
