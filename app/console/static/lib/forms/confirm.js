// Dialogs that name what is about to happen, and wait for a yes.
import { h } from "../dom.js";
import { button, form, submit } from "./actions.js";

/**
 * Asks `question`, runs `work` on a yes, and resolves to whether it was done. The dialog stays if `work` fails or
 * gives false. `content` is a sentence, or elements such as a list of what will stop and fields.
 */
export function ask({ question, content, yes, look = ".danger" }, work) {
  let done = false;

  async function agree() {
    if ((await work()) === false) return;
    done = true;
    dialog.close();
  }

  const keep = h("button", { type: "button", onclick: () => dialog.close() }, "Go back");
  const parts = [content].flat().map((part) => (part && typeof part === "string" ? h("p", part) : part));
  const answers = h(".row", submit(yes, look || ".primary"), keep);
  const dialog = h("dialog", { "aria-label": question }, form(agree, h("h2", question), parts, answers));
  // Where there is nothing to fill in, a stray Enter must not say yes.
  keep.autofocus = !dialog.querySelector("input:not([type=checkbox]), select");
  document.body.append(dialog);
  dialog.showModal();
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
