// Labelled form controls, all built on the browser's own, so that the keyboard works as ever.

import { h } from "../lib/dom.js";

/** @import {Child} from "../lib/dom.js" */

/** @param {string} label @param {HTMLElement} control It, or the input in it, needs an id. @param {...Child} below */
export function field(label, control, ...below) {
  return h("div.field", h("label", { for: (control.querySelector("input") ?? control).id }, label), control, below);
}

/** @param {Child} text */
export const hint = (text) => h("p.hint", text);

/**
 * Radio buttons side by side.
 * @param {string} name @param {string} label @param {Record<string, string>} options Labels by value.
 * @param {string} chosen @param {(value: string) => void} onChoose
 */
export function segmented(name, label, options, chosen, onChoose) {
  return h("div.segmented", { role: "radiogroup", "aria-label": label }, Object.entries(options).map(([value, text]) =>
    h("label", h("input", { type: "radio", name, id: `${name}-${value}`, checked: value === chosen, onchange: () => onChoose(value) }), text)));
}

/** @param {string} id @param {Record<string, string>} options Labels by value. @param {string} chosen @param {(value: string) => void} onChoose */
export function select(id, options, chosen, onChoose) {
  const element = h("select", { id }, Object.entries(options).map(([value, text]) => h("option", { value, selected: value === chosen }, text)));
  element.onchange = () => onChoose(element.value);
  return element;
}

/** @param {{id: string, label: string, text: Child, on: boolean, disabled?: boolean}} what @param {(on: boolean) => void} onChange */
export function toggle({ id, label, text, on, disabled }, onChange) {
  const input = h("input.switch", { id, type: "checkbox", role: "switch", checked: on, disabled, "aria-describedby": `${id}-hint` });
  input.onchange = () => onChange(input.checked);
  return h("div.toggle", h("div", h("label", { for: id }, label), h("p.hint", { id: `${id}-hint` }, text)), input);
}

/** @param {string} id @param {string} placeholder @param {(value: string) => void} [onInput] */
export function textInput(id, placeholder, onInput) {
  const input = h("input", { id, type: "text", placeholder, autocomplete: "off", spellcheck: "false" });
  input.oninput = () => onInput?.(input.value);
  return input;
}
