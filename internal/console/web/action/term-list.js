import { h } from "../lib/dom.js";
import { combobox } from "../ui/combobox.js";
import { icon } from "../ui/icons.js";
import { formatTerm, holdsJSON, parseTerm, toggled } from "./terms.js";

/** @import {Child} from "../lib/dom.js" */
/** @import {Typed} from "../ui/combobox.js" */
/** @import {Term} from "./terms.js" */

/** @type {Record<string, string>} */
const meanings = {
  lower: "Compare in lower case",
  upper: "Compare in upper case",
  trim: "Ignore spaces at both ends",
  digits: "Compare only the digits",
  date: "Compare only the day, in UTC",
  text: "Order by the bytes of the text, not as a number",
};

/**
 * The chosen columns of a key or an order, and a box to add one.
 * @param {object} list
 * @param {string} list.id
 * @param {string} list.placeholder
 * @param {string[]} list.chosen
 * @param {Term[]} list.known All that the table has.
 * @param {Term[]} [list.offered] Those that may be listed, if they are written differently.
 * @param {(term: Term) => boolean} list.allows
 * @param {(term: Term) => string[]} [list.funcs] The functions that can be put around a term.
 * @param {(index: number) => string} [list.lead] The words before each.
 * @param {boolean} [list.intoJSON] Whether to say that a field in JSON can be typed.
 * @param {Child} [list.help] What else can be typed.
 * @param {(text: string) => Term} [list.parse]
 * @param {Typed} list.typed
 * @param {(chosen: string[]) => void} list.onChange
 */
export function termList({
  id, placeholder, chosen, known, offered = known, allows, funcs = () => [], lead, intoJSON, help, parse = (text) => parseTerm(text, known), typed, onChange,
}) {
  const terms = chosen.map((text) => parse(text));

  /** @param {string} query */
  function search(query) {
    const asked = parse(query);
    const listed = offered.filter(({ path }) => path !== asked.path && path.toLowerCase().includes(query.trim().toLowerCase()));
    const exact = asked.funcs.length ? asked : offered.find(({ path }) => path === asked.path) ?? asked;
    return [exact, ...listed].filter((term) => term.column && allows(term) && !terms.some(({ path }) => path === term.path));
  }

  const holder = intoJSON && (known.find(({ column }) => column?.kind === "json") ?? known.find(holdsJSON));
  const box = combobox({
    id, placeholder, picture: "plus", search, typed,
    render: (term) => [h("span.mono", formatTerm(term)), h("small", term.column?.type)],
    choose: (term) => onChange([...chosen, formatTerm(term)]),
    footer: (found) => [
      found === 0 && h("p", "No column fits."),
      help && h("p", help),
      holder && h("p", "For a field in JSON, type its path: ", h("code", `${holder.column?.kind === "json" ? holder.path : "column"}.field`)),
    ],
  });
  box.element.querySelector("input")?.setAttribute("aria-label", placeholder);

  /** @param {Term} term @param {number} index */
  const row = (term, index) => h("li",
    lead && h("small.lead", lead(index)),
    h("span.mono.term", chosen[index]),
    term.column ? h("small", term.column.type) : known.length > 0 && h("small.danger-text", "not in this table"),
    h("span.term-controls",
      funcs(term).map((func) => h("button.func", {
        id: `${id}-${index}-${func}`, title: meanings[func], "aria-label": `${meanings[func]}: ${term.path}`,
        "aria-pressed": String(term.funcs.includes(func)), onclick: () => onChange(chosen.with(index, formatTerm(toggled(term, func)))),
      }, func)),
      h("button.icon-button", { "aria-label": `Remove ${term.path}`, onclick: () => remove(index) }, icon("close"))));

  /** @param {number} index */
  function remove(index) {
    onChange(chosen.toSpliced(index, 1));
    document.getElementById(id)?.focus();
  }

  return [terms.length > 0 && h("ul.terms", { id: `${id}-chosen` }, terms.map(row)), box.element];
}
