import { h } from "../lib/dom.js";
import { number } from "../lib/format.js";
import { badge } from "../ui/parts.js";

/** @import {Sample} from "../lib/types.js" */

/**
 * The rows of the keys with the most copies. The key comes first and then what differs, since few columns fit.
 * @param {Sample[]} unordered @param {string[]} keys
 */
export function sampleRows(unordered, keys) {
  const differing = new Set(unordered.flatMap(({ columns }) => columns.filter(({ differs }) => differs).map(({ name }) => name)));
  /** @param {{name: string}} column */
  const rank = ({ name }) => (keys.includes(name) ? 0 : differing.has(name) ? 1 : 2);
  const samples = unordered.map(({ copies, columns }) => ({ copies, columns: columns.toSorted((a, b) => rank(a) - rank(b)) }));
  const names = samples[0]?.columns.map(({ name }) => name) ?? [];
  return h("figure.chart", h("figcaption", "The keys with the most copies", h("span.legend", h("mark", "differs between copies"))),
    h("div.samples", { tabindex: "0", role: "region", "aria-label": "Sample rows" },
      h("table", h("thead", h("tr", h("td"), names.map((name) => h("th", { scope: "col" }, name)))), samples.map(rowsOfKey))));
}

/** @param {Sample} sample */
function rowsOfKey({ copies, columns }) {
  const rows = columns[0]?.values.length ?? 0;
  return h("tbody",
    Array.from({ length: rows }, (_, row) => h("tr",
      h("th", { scope: "row" }, row === 0 ? badge("Stays", "good") : badge("Goes")),
      columns.map(({ values, differs }) => h("td", { class: differs && "differs" }, cell(values[row]))))),
    copies > rows && h("tr", h("td.muted", { colspan: columns.length + 1 }, `and ${number(copies - rows)} more`)));
}

/** Quotes the values that would otherwise look like another. @param {string|null} value */
function cell(value) {
  if (value === null) return h("i.muted", "NULL");
  return value === "" || value === "NULL" || value !== value.trim() ? `"${value}"` : value;
}
