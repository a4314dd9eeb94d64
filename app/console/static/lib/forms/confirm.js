// Dialogs that name what is about to happen, and wait for a yes.
import { h } from "../dom.js";
import { visit } from "../visit.js";
import { button, form, submit } from "./actions.js";

/**
 * Asks `question`, runs `work` on a yes, and resolves to whether it was done. A failure is shown in the dialog.
 * `content` is a sentence, or elements such as a list of what will stop and fields. Leaving the page closes it.
 */
export function ask({ question, content, yes, look = ".danger" }, work) {
  const signal = visit();
  if (signal.aborted) return Promise.resolve(false);
  let done = false;

  async function agree() {
    await work();
    done = true;
    dialog.close();
  }

  const keep = h("button", { type: "button", autofocus: true, onclick: () => dialog.close() }, "Go back");
  const parts = [content].flat().map((part) => (part && typeof part === "string" ? h("p", part) : part));
  const answers = h(".row", submit(yes, look || ".primary"), keep);
  const dialog = h("dialog", { "aria-label": question }, form(agree, h("h2", question), parts, answers));
  document.body.append(dialog);
  dialog.showModal();
  signal.addEventListener("abort", () => dialog.close());
  return new Promise((resolve) =>
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(done);
    }),
  );
}

/** A button that asks first. `consequence` may be a function, which finds out what is affected when it is pressed. */
export function carefulButton(text, question, consequence, work, look = ".danger") {
  async function open() {
    const content = typeof consequence === "function" ? await consequence() : consequence;
    ask({ question, content, yes: text, look }, work);
  }
  return button(text, open, look);
}

/** A sentence and the things that it is about, for a dialog. With no things there is nothing to say. */
export function affected(sentence, things) {
  const items = things.map((thing) => h("li", thing));
  return items.length > 0 && h("", h("p", sentence), h("ul.affected", items));
}
