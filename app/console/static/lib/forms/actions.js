// Forms and buttons that do one thing at a time, show that they are busy and say why they failed.
import { fill, h } from "../dom.js";
import { reportIn, toast } from "../parts.js";
import { isAbandoned } from "../visit.js";

async function busy(element, work, fail) {
  if (element.closest("[aria-busy]")) return;
  element.ariaBusy = "true";
  try {
    await work();
  } catch (error) {
    if (!isAbandoned(error)) fail(error);
  } finally {
    element.ariaBusy = null;
  }
}

// A quick service has answered before the second half of a double click.
function ignoreSecondClick(event) {
  if (event.detail > 1) event.preventDefault();
}

export const submit = (text, look = ".primary") =>
  h(`button${look}`, { type: "submit", onclick: ignoreSecondClick }, text);

export function form(send, ...content) {
  const failure = h(".stack");
  function onsubmit(event) {
    event.preventDefault();
    busy(event.currentTarget, () => send(fill(failure)), reportIn(failure));
  }
  return h("form.stack", { onsubmit }, content, failure);
}

export function button(text, work, look = "") {
  const fail = (error) => toast(error.message, "bad");
  const onclick = (event) => event.detail < 2 && busy(event.currentTarget, work, fail);
  return h(`button${look}`, { type: "button", onclick }, text);
}
