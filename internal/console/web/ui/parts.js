// The pieces that several pages share.

import { address, h } from "../lib/dom.js";
import { capitalized, dateTime, engineName, keyRule, percentage, relative, splitTable, survivorRule } from "../lib/format.js";
import { listAddress } from "../lib/places.js";

/** @import {Child} from "../lib/dom.js" */
/** @import {Action} from "../lib/types.js" */

/** @param {Child} title @param {Child} text @param {...Child} buttons */
export const pageHeader = (title, text, ...buttons) =>
  h("header.page-header", h("div", h("h1", title), h("p", text)), h("div.buttons", buttons));

/** @param {string} section */
export const backTo = (section) => h("a.back", { href: listAddress(section) }, `← ${capitalized(section)}`);

/** @param {string} title @param {...Child} content */
export const panel = (title, ...content) =>
  h("section.panel", { "aria-label": title }, h("header", h("h2", title)), h("div.body", content));

/** @param {string} text @param {string} [tone] */
export const badge = (text, tone) => h("span.badge", { class: tone }, text);

/** @param {string} engine */
export const engineBadge = (engine) => h("span.badge.engine", { class: engine }, engineName(engine));

/** @type {Record<string, string>} */
const statusTones = { running: "info", completed: "good", interrupted: "warning", paused: "warning", refused: "warning", failed: "danger" };

/** @param {string} status */
export const statusBadge = (status) => h("span.badge.status", { class: statusTones[status] }, capitalized(status));

/** A name over a quieter line. @param {Child} name @param {Child} detail */
export const twoLines = (name, detail) => h("div.two-lines", h("span", name), h("small", detail));

/** @param {string} table */
export function tableLink(table) {
  const { name, dataset } = splitTable(table);
  return twoLines(h("a", { href: address("tables", table) }, name), dataset);
}

/** An action's rule, for a row of a list. @param {Action} action */
export function ruleSummary(action) {
  const { where, max_removed_fraction: limit } = action;
  return twoLines(`By ${keyRule(action)}`,
    `Keeps ${survivorRule(action)}${where ? `, where ${where}` : ""}${limit === undefined ? "" : `. Removes at most ${percentage(limit)}%`}`);
}

/** @param {string} id */
export const runLink = (id) => h("a.mono", { href: address("runs", id) }, id);

/** @param {string} time */
export const when = (time) => h("time", { datetime: time, title: dateTime(time) }, relative(time));

/** Large figures side by side. @param {Record<string, Child>} figures Values by label. */
export const tiles = (figures) =>
  h("dl.tiles", Object.entries(figures).map(([label, value]) => h("div", h("dt", label), h("dd", value))));

/** A list of names and values, without the empty ones. @param {Record<string, Child>} values */
export const facts = (values) =>
  h("dl.facts", Object.entries(values).map(([label, value]) => value && h("div", h("dt", label), h("dd", value))));

/**
 * A table that becomes a list of cards in a narrow window.
 * @template Row
 * @param {Row[]} rows @param {(row: Row) => string} key
 * @param {{title: string, cell: (row: Row) => Child, kind?: "number"|"controls"}[]} columns
 */
export const dataTable = (rows, key, columns) => h("table.data",
  h("thead", h("tr", columns.map(({ title, kind }) => h("th", { scope: "col", class: kind }, h("span", title))))),
  h("tbody", rows.map((row) => h("tr", { "data-key": key(row) },
    columns.map(({ title, cell, kind }) => h("td", { class: kind, "data-label": title }, cell(row)))))));
