import { fill, h } from "../lib/dom.js";
import { number } from "../lib/format.js";
import { textInput } from "./fields.js";
import { icon } from "./icons.js";

/** @import {Child} from "../lib/dom.js" */

/**
 * Holds a box's text from when it is typed until an option is chosen, and is otherwise undefined.
 * Its owner must not go on while there is any: the user may believe that the text counts.
 * @typedef {{get: () => string|undefined, set: (text: string|undefined) => void}} Typed
 */

/** At most this many options are rendered, which keeps typing fast however many match. */
const maxShown = 50;

/**
 * A search box with a list of options, after the ARIA pattern of that name.
 * @template T
 * @param {object} source
 * @param {string} source.id
 * @param {string} source.placeholder
 * @param {string} source.picture
 * @param {(query: string) => T[]} source.search
 * @param {(option: T) => Child} source.render
 * @param {(option: T) => void} source.choose
 * @param {(found: number) => Child} source.footer
 * @param {() => string} [source.resting] What the box says while it is closed.
 * @param {Typed} source.typed
 */
export function combobox({ id, placeholder, picture, search, render, choose, footer, resting = () => "", typed }) {
  const input = textInput(id, placeholder, (text) => {
    open(text);
    setTyped(text.trim() && text !== resting() ? text : undefined);
  });
  const unchosen = h("p.hint.warning-text", { "aria-live": "polite" }, "This does not count until you choose it from the list.");
  const list = h("ul", { id: `${id}-list`, role: "listbox", "aria-label": placeholder, tabindex: "-1" });
  const below = h("div.list-footer", { role: "status" });
  // Pressing in the list must not take the focus, whose loss closes it.
  const popup = h("div.popup", { hidden: true, onmousedown: (/** @type {Event} */ event) => event.preventDefault() }, list, below);
  /** @type {T[]} */
  let options = [];
  let active = 0;
  let query = "";

  /** @param {string} text @param {T} [keep] The option to stay on. */
  function open(text, keep) {
    const found = search((query = text));
    options = found.slice(0, maxShown);
    fill(list, options.map((option, index) => h("li", { id: `${id}-option-${index}`, role: "option", onclick: () => pick(option) }, render(option))));
    fill(below, found.length > maxShown && h("p", `${number(found.length - maxShown)} more. Type to narrow the list.`), footer(found.length));
    popup.hidden = false;
    input.ariaExpanded = "true";
    activate(keep === undefined ? 0 : Math.max(0, options.indexOf(keep)));
  }

  function close() {
    popup.hidden = true;
    input.ariaExpanded = "false";
    input.removeAttribute("aria-activedescendant");
    input.value = typed.get() ?? resting();
    unchosen.hidden = typed.get() === undefined;
  }

  /** @param {string|undefined} text */
  function setTyped(text) {
    typed.set(text);
    unchosen.hidden = text === undefined;
  }

  function cancel() {
    setTyped(undefined);
    close();
  }

  /** @param {number} index */
  function activate(index) {
    list.children[active]?.removeAttribute("aria-selected");
    const item = list.children[(active = index)];
    item?.setAttribute("aria-selected", "true");
    item?.scrollIntoView({ block: "nearest" });
    input.setAttribute("aria-activedescendant", item?.id ?? "");
  }

  /** @param {T} option */
  function pick(option) {
    setTyped(undefined);
    choose(option);
    close();
  }

  input.role = "combobox";
  input.ariaAutoComplete = "list";
  input.setAttribute("aria-controls", list.id);
  input.onblur = close;
  input.onfocus = () => typed.get() !== undefined && open(input.value);
  input.onclick = () => {
    if (!popup.hidden) return;
    input.select();
    open("");
  };
  input.onkeydown = (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step && popup.hidden) open("");
    else if (popup.hidden || event.isComposing) return;
    else if (step) activate((active + step + options.length) % options.length || 0);
    else if (event.key === "Enter" && options.length) pick(options[active]);
    else if (event.key === "Escape") cancel();
    else return;
    event.preventDefault();
  };
  close();

  return {
    element: h("div.combobox", icon(picture), input, popup, unchosen),
    /** Shows what the source now has. */
    refresh: () => (popup.hidden ? close() : open(query, options[active])),
  };
}
