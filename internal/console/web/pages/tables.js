import { catalog } from "../lib/catalog.js";
import { address, h, patch } from "../lib/dom.js";
import { bytes, count, dateTime, number, relative } from "../lib/format.js";
import { keepInAddress } from "../lib/places.js";
import { select, textInput } from "../ui/fields.js";
import { icon } from "../ui/icons.js";
import { badge, dataTable, engineBadge, pageHeader, tableLink, twoLines } from "../ui/parts.js";
import { empty, failure, loading } from "../ui/states.js";
import { connectHelp } from "./connect.js";
import { healthBadge, healthFilters, healthOrders, Healths } from "./table-health.js";

/** @import {Listed} from "../lib/catalog.js" */
/** @import {Visit} from "../lib/types.js" */
/** @import {Known} from "./table-health.js" */

const pageSize = 25;

/** @param {Visit} visit */
export function tablesPage({ query, signal }) {
  const [problems, list] = [h("div.stack"), h("div")];
  let healths = new Healths(render, signal);
  let first = Math.max(0, Math.trunc(Number(query.get("from"))) || 0);
  let timer = 0;

  /** @param {string} name @param {Record<string, {label: string}>} choices */
  const choice = (name, choices) =>
    select(name, Object.fromEntries(Object.entries(choices).map(([value, { label }]) => [value, label])), query.get(name) ?? "", () => turnTo(0));
  const [search, filter, order] = [textInput("search", "Search tables", () => turnTo(0)), choice("health", healthFilters), choice("sort", healthOrders)];
  [search.ariaLabel, filter.ariaLabel, order.ariaLabel] = ["Search tables", "Health", "Sort"];
  search.value = query.get("search") ?? "";
  const listing = h("div.stack", h("div.filters", h("div.combobox", icon("search"), search), filter, order), h("section.panel", list));

  /** @param {number} index */
  function turnTo(index) {
    first = index;
    keepInAddress("tables", { search: search.value, health: filter.value, sort: order.value, from: first ? String(first) : "" });
    render();
  }

  function refresh() {
    healths = new Healths(render, signal);
    catalog.refresh();
    render();
  }

  function render() {
    const failed = catalog.failure ?? healths.unreachable;
    listing.hidden = Boolean(failed) || catalog.isEmpty;
    clearTimeout(timer);
    if (failed) return patch(problems, failure("Could not list the tables", failed, refresh));

    const [wanted, sorted, named] = [healthFilters[filter.value], healthOrders[order.value], catalog.search(search.value)];
    const found = named.map((listed) => ({ ...listed, known: healths.of(listed) })).filter(({ known }) => wanted.has(known))
      .sort((a, b) => (sorted.figure(b.known) ?? -1) - (sorted.figure(a.known) ?? -1));
    const shown = found.slice(first, first + pageSize);
    // Health takes a read of each table's metadata, so only what stays in view is asked about, unless it decides what is.
    const needsAll = wanted.needsFiles || sorted.needsFiles;
    const unchecked = needsAll ? healths.unchecked(named).length : 0;
    const awaited = catalog.connections ? catalog.awaited.map(({ name }) => name).join(", ") : "the connections";
    const waiting = awaited ? `Listing ${awaited}…` : unchecked > 0 && `Checking ${count(unchecked, "more table")}…`;
    patch(problems, catalog.connections?.map(({ name, problem }) => problem && failure(`Connection ${name} cannot be listed`, problem, refresh)));
    patch(list, shown.length > 0 && tableOfTables(shown), waiting && loading(waiting),
      !waiting && found.length === 0 && empty("search", "No table matches", "The search looks at the connection, the namespace and the name."),
      found.length > pageSize && h("footer",
        h("span.muted", `${number(first + 1)}–${number(first + shown.length)} of ${number(found.length)}`),
        h("div.buttons",
          h("button.button.small", { disabled: first === 0, onclick: () => turnTo(first - pageSize) }, "Previous"),
          h("button.button.small", { disabled: first + pageSize >= found.length, onclick: () => turnTo(first + pageSize) }, "Next"))));
    timer = setTimeout(() => healths.check(needsAll ? named : shown), 200);
  }

  catalog.watch(render, signal);
  return h("div.page",
    pageHeader("Tables", "Every table that the connections reach, its last known duplicates and the state of its files.",
      h("button.button", { onclick: refresh }, icon("refresh"), "Refresh")),
    problems, connectHelp(signal, true), listing);
}

/** @param {(Listed & {known: Known})[]} tables */
const tableOfTables = (tables) => dataTable(tables, ({ table }) => table, [
  { title: "Table", cell: ({ table }) => tableLink(table) },
  { title: "Engine", cell: ({ engine, readOnly }) => h("div.buttons", engineBadge(engine), readOnly && badge("Read-only")) },
  { title: "Rows", kind: "number", cell: ({ known: { health, estimate } }) => (health ? number(health.rows) : estimate && `about ${number(estimate.rows)}`) },
  { title: "Size", kind: "number", cell: ({ known: { health, estimate } }) => (health || estimate) && bytes((health ?? estimate)?.bytes ?? 0) },
  { title: "Files", kind: "number", cell: ({ known: { health } }) => health && number(health.files) },
  { title: "Duplicates", kind: "number", cell: ({ known }) => lastCount(known) },
  { title: "Health", cell: ({ known }) => healthBadge(known) },
  {
    title: "Controls", kind: "controls",
    cell: ({ table }) => h("a.button.small", { href: address("actions", "new", { table }), "aria-label": `Deduplicate ${table}` }, "Deduplicate"),
  },
]);

/** @param {Known} known */
function lastCount({ duplicates }) {
  if (!duplicates) return h("span.muted", "Not scanned");
  const { rows, keys, at } = duplicates;
  return h("div", { title: `${keys ? `By ${keys.join(", ")}` : "Put back by an undo"}, on ${dateTime(at)}` },
    twoLines(rows ? h("b.warning-text", number(rows)) : "None", relative(at)));
}
