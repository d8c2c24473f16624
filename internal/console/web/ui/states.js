// The loading, empty and error states that are shown instead of content.

import { h, patch } from "../lib/dom.js";
import { capitalized, number } from "../lib/format.js";
import { messageOf } from "../lib/messages.js";
import { icon } from "./icons.js";

/** @import {Child} from "../lib/dom.js" */
/** @import {Progress} from "../lib/types.js" */

/** @param {string} picture @param {string} title @param {Child} text @param {...Child} more */
export const empty = (picture, title, text, ...more) =>
  h("div.empty", h("div.empty-icon", icon(picture)), h("h2", title), h("p", text), more);

/** @param {string} what */
export const loading = (what) => h("div.loading", { role: "status" }, h("span.spinner"), what);

/** @param {"info"|"good"|"warning"|"danger"} tone @param {Child} title @param {Child} [text] @param {...Child} buttons */
export const notice = (tone, title, text, ...buttons) =>
  h("div.notice", { class: tone, role: tone === "danger" && "alert" }, icon(tone),
    h("div", title && h("strong", title), text && h("div.text", text), buttons.some(Boolean) && h("div.buttons", buttons)));

/** @param {string} title @param {unknown} cause @param {() => unknown} [retry] */
export const failure = (title, cause, retry) =>
  notice("danger", title, messageOf(cause), retry && h("button.button.small", { onclick: retry }, "Try again"));

/** @param {Progress} progress */
export function progressBar({ doing, done = 0, total, unit = "", notice: heldUp }) {
  const counted = done > 0 && `${number(done)}${total ? ` of ${number(total)}` : ""} ${unit}`;
  const share = total ? Math.min(100, Math.round((100 * done) / total)) : undefined;
  return h("div.progress",
    h("div.track", { role: "progressbar", "aria-label": doing || "Working", "aria-valuenow": share }, h("div", { style: share !== undefined && `width: ${share}%` })),
    h("p.hint", h("span", capitalized(heldUp || doing || "working")), h("span", counted)));
}

/**
 * An element that keeps itself up to date. After a failure it keeps what it showed, and says so.
 * @template T
 * @param {object} source
 * @param {string} source.what Such as "the runs".
 * @param {AbortSignal} source.signal
 * @param {() => Promise<T>} source.load
 * @param {(value: T) => Child} source.render
 * @param {(value: T) => number} source.everyMs Infinity once the value is final.
 * @returns {{element: HTMLElement, refresh: () => Promise<void>}}
 */
export function live({ what, signal, load, render, everyMs }) {
  const trouble = h("div");
  const content = h("div.stack", h("section.panel", loading(`Loading ${what}…`)));
  let timer = 0;
  let latest = 0;
  let shown = false;

  async function refresh() {
    clearTimeout(timer);
    const turn = ++latest;
    const [answer] = await Promise.allSettled([load()]);
    if (signal.aborted || turn !== latest) return;
    let pause = 5000;
    if (answer.status === "fulfilled") {
      shown = true;
      patch(trouble);
      patch(content, render(answer.value));
      pause = everyMs(answer.value);
    } else {
      if (!shown) patch(content);
      if (answer.reason.kind === "Invalid") pause = Infinity;
      patch(trouble, failure(shown ? "This may be out of date" : `Could not load ${what}`, answer.reason, refresh));
    }
    if (pause < Infinity) timer = setTimeout(() => document.hidden || refresh(), pause);
  }

  document.addEventListener("visibilitychange", () => document.hidden || refresh(), { signal });
  signal.addEventListener("abort", () => clearTimeout(timer));
  refresh();
  return { element: h("div.stack", trouble, content), refresh };
}
