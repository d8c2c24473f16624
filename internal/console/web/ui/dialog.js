import { catchFocus, h } from "../lib/dom.js";
import { messageOf } from "../lib/messages.js";
import { icon } from "./icons.js";
import { notice } from "./states.js";

/** @import {Child} from "../lib/dom.js" */

/**
 * Opens a modal dialog, which leaves the page when it is closed. Enter in a field presses the button marked data-default.
 * @param {string} title @param {...Child} content
 */
export function openDialog(title, ...content) {
  /** @type {HTMLDialogElement} */
  const dialog = h("dialog", { "aria-label": title, tabindex: "-1" },
    h("header", h("h2", title), h("button.icon-button", { "aria-label": "Close", onclick: () => dialog.close() }, icon("close"))), content);
  dialog.onclose = () => {
    dialog.remove();
    catchFocus();
  };
  dialog.onkeydown = (event) => {
    if (event.key !== "Enter" || event.defaultPrevented || event.isComposing || !(event.target instanceof HTMLInputElement)) return;
    event.preventDefault();
    [...dialog.querySelectorAll("button")].find((button) => "default" in button.dataset && button.checkVisibility())?.click();
  };
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/**
 * Asks a question, and returns the index of the choice, or -1 for none. Enter alone chooses none.
 * @param {string} title @param {Child} text @param {...{label: string, tone?: string}} choices
 * @returns {Promise<number>}
 */
export function ask(title, text, ...choices) {
  return new Promise((resolve) => {
    const dialog = openDialog(title, h("div.body", text), h("footer",
      h("button.button", { autofocus: true, onclick: () => dialog.close() }, "Cancel"),
      choices.map(({ label, tone }, index) => h("button.button", { class: tone, onclick: () => dialog.close(String(index)) }, label))));
    dialog.addEventListener("close", () => resolve(Number(dialog.returnValue || -1)));
  });
}

/** @param {string} title @param {Child} text @param {string} label @param {string} [tone] */
export const confirmed = async (title, text, label, tone = "danger") => (await ask(title, text, { label, tone })) === 0;

/** Says briefly that something worked. @param {string} text */
export function toast(text) {
  document.querySelector(".toast")?.remove();
  const element = h("div.toast", { role: "status" }, icon("check"), text);
  document.body.append(element);
  setTimeout(() => element.remove(), 4000);
}

/** @param {string} title @param {string} message @param {Element|null} footer That of the dialog to show it in. */
function showFailure(title, message, footer) {
  if (footer) {
    footer.before(h("div.problem", notice("danger", title, message)));
    footer.closest("dialog")?.scrollTo({ top: Number.MAX_SAFE_INTEGER });
    return;
  }
  const dialog = openDialog(title, h("p.body", { role: "alert" }, message),
    h("footer", h("button.button", { autofocus: true, onclick: () => dialog.close() }, "Close")));
}

const busy = new WeakSet();

/**
 * Makes a click handler that takes no second click while it works, and shows its failure: in the button's
 * dialog if it has one, so that what was typed there stays.
 * @param {string} failed The title of a failure. @param {() => Promise<unknown>} work
 */
export const attempt = (failed, work) => async (/** @type {Event} */ event) => {
  const button = /** @type {HTMLElement} */ (event.currentTarget);
  if (busy.has(button)) return;
  busy.add(button);
  button.ariaBusy = "true";
  button.closest("dialog")?.querySelector(".problem")?.remove();
  try {
    await work();
  } catch (cause) {
    showFailure(failed, messageOf(cause), button.closest("dialog[open] footer"));
  } finally {
    busy.delete(button);
    button.ariaBusy = null;
  }
};
