// The terms that a key or an order can use, and their syntax. The server does the final validation.

/** @import {Column} from "../lib/types.js" */

/**
 * @typedef {object} Term
 * @property {string} path A column, or a field in one, as a.b.
 * @property {string[]} funcs The functions around it, outermost first.
 * @property {Column} [column] Left out if the table has no such thing.
 */

const orderedKinds = ["integer", "float", "decimal", "date", "timestamp", "timestamptz", "boolean", "uuid"];

/** @type {Column} */
const jsonField = { name: "", type: "JSON field", kind: "json-field" };

/** A term that only the server can check. @type {Column} */
export const computed = { name: "", type: "computed", kind: "computed" };

/** The columns, each followed by its nested fields. @param {Column[]} columns @returns {Term[]} */
export function termsOf(columns, prefix = "") {
  return columns.flatMap((column) =>
    [{ path: prefix + column.name, funcs: [], column }, ...termsOf(column.fields ?? [], `${prefix}${column.name}.`)]);
}

/** Reads a text such as lower(trim(email)). A column of exactly that name wins. @param {string} text @param {Term[]} known @returns {Term} */
export function parseTerm(text, known) {
  const named = known.find(({ path }) => path === text) ?? known.find(({ path }) => path.toLowerCase() === text.trim().toLowerCase());
  if (named) return named;
  const [, func, argument] = /^\s*(lower|upper|trim|digits|date|text)\s*\((.*)\)\s*$/is.exec(text) ?? [];
  if (func) {
    const inner = parseTerm(argument.trim(), known);
    return { ...inner, funcs: [func.toLowerCase(), ...inner.funcs] };
  }
  if (/^\s*(coalesce|nullif|replace)\s*\(.*\)\s*$/is.test(text)) return { path: text.trim(), funcs: [], column: computed };
  const inJSON = !text.endsWith(".") && known.some((term) => holdsJSON(term) && text.startsWith(`${term.path}.`));
  return { path: text, funcs: [], column: inJSON ? jsonField : undefined };
}

/** @param {Term} term */
export const formatTerm = ({ path, funcs }) => funcs.reduceRight((text, func) => `${func}(${text})`, path);

/** @param {Term} term */
export const holdsJSON = ({ column }) => column?.kind === "json" || Boolean(column?.may_hold_json);

/** @param {Term} term */
export const isJSONField = ({ column }) => column === jsonField;

/** @param {Term} term */
export const isText = (term) => term.column?.kind === "text" || isJSONField(term);

/** @param {Term} term */
export const canBeKey = (term) => !term.column?.no_equality && !term.funcs.includes("text") && term.funcs.every((func) => funcsFor(term).includes(func));

/** The functions that can be put around a term. @param {Term} term */
export function funcsFor(term) {
  const textual = isText(term) || term.column === computed ? ["lower", "upper", "trim", "digits"] : [];
  return term.column?.kind.startsWith("timestamp") || term.column === computed ? [...textual, "date"] : textual;
}

/** @param {Term} term */
export const canOrder = (term) =>
  term.funcs.length ? (term.funcs.join() === "text" ? isText(term) : canBeKey(term))
    : isJSONField(term) || term.column === computed || Boolean(term.column?.sortable) || orderedKinds.includes(term.column?.kind ?? "");

/** Puts a function around a term, or takes it away. @param {Term} term @param {string} func @returns {Term} */
export function toggled(term, func) {
  const opposite = { lower: "upper", upper: "lower" }[func];
  const funcs = term.funcs.includes(func) ? term.funcs.filter((each) => each !== func) : [func, ...term.funcs.filter((each) => each !== opposite)];
  return { ...term, funcs };
}
