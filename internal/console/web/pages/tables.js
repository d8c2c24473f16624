import { isFailure, send } from "../lib/api.js";
import { catalog } from "../lib/catalog.js";
import { address, h, patch } from "../lib/dom.js";
import { bytes, number } from "../lib/format.js";
import { messageOf } from "../lib/messages.js";
import { keepInAddress } from "../lib/places.js";
import { textInput } from "../ui/fields.js";
import { icon } from "../ui/icons.js";
import { badge, dataTable, engineBadge, pageHeader, tableLink } from "../ui/parts.js";
import { empty, failure, loading } from "../ui/states.js";
import { connectHelp } from "./connect.js";

/** @import {Listed} from "../lib/catalog.js" */
/** @import {Health, TableHealth, Visit} from "../lib/types.js" */

const pageSize = 25;

/** @param {Visit} visit */
export function tablesPage({ query, signal }) {
  /** @type {Map<string, TableHealth|undefined>} The tables that were asked about, with the answer once it has come. */
  const healths = new Map();
  const [problems, list] = [h("div.stack"), h("div")];
  let first = Math.max(0, Math.trunc(Number(query.get("from"))) || 0);
  /** @type {unknown} Why the console itself gave no answer, which says nothing about any table. */
  let unreachable;
  let timer = 0;
  const search = textInput("search", "Search tables", () => turnTo(0));
  search.ariaLabel = "Search tables";
  search.value = query.get("search") ?? "";
  const listing = h("section.panel", h("header", h("div.combobox.search", icon("search"), search)), list);

  /** @param {number} index */
  function turnTo(index) {
    first = index;
    keepInAddress("tables", { search: search.value, from: first ? String(first) : "" });
    render();
  }

  function refresh() {
    healths.clear();
    unreachable = undefined;
    catalog.refresh();
    render();
  }

  function render() {
    const failed = catalog.failure ?? unreachable;
    listing.hidden = Boolean(failed) || catalog.isEmpty;
    clearTimeout(timer);
    if (failed) return patch(problems, failure("Could not list the tables", failed, refresh));

    const found = catalog.search(search.value);
    const shown = found.slice(first, first + pageSize);
    const waiting = catalog.connections ? catalog.awaited.map(({ name }) => name).join(", ") : "the connections";
    patch(problems, catalog.connections?.map(({ name, problem }) => problem && failure(`Connection ${name} cannot be listed`, problem, refresh)));
    patch(list, shown.length > 0 && tableOfTables(shown, healths), waiting && loading(`Listing ${waiting}…`),
      !waiting && found.length === 0 && empty("search", "No table matches", "The search looks at the connection, the namespace and the name."),
      found.length > pageSize && h("footer",
        h("span.muted", `${number(first + 1)}–${number(first + shown.length)} of ${number(found.length)}`),
        h("div.buttons",
          h("button.button.small", { disabled: first === 0, onclick: () => turnTo(first - pageSize) }, "Previous"),
          h("button.button.small", { disabled: first + pageSize >= found.length, onclick: () => turnTo(first + pageSize) }, "Next"))));
    // Health takes a read of each table's metadata, so only what stays in view is asked about.
    timer = setTimeout(() => checkHealth(shown), 200);
  }

  /** @param {Listed[]} shown */
  function checkHealth(shown) {
    const unknown = shown.filter(({ table, capabilities }) => capabilities.data_files && !healths.has(table));
    Map.groupBy(unknown, ({ connection }) => connection).forEach(async (listed) => {
      const tables = listed.map(({ table }) => table);
      for (const table of tables) healths.set(table, undefined);
      /** @type {TableHealth[]} */
      const answers = await send("POST", "health", tables, signal).catch((cause) => {
        if (isFailure(cause, "Unreachable", "Denied")) unreachable = cause;
        return tables.map((table) => ({ table, error: messageOf(cause) }));
      });
      for (const answer of answers) healths.set(answer.table, answer);
      if (!signal.aborted) render();
    });
  }

  catalog.watch(render, signal);
  return h("div.page",
    pageHeader("Tables", "Every table that the connections reach, and the state of its files.", h("button.button", { onclick: refresh }, icon("refresh"), "Refresh")),
    problems, connectHelp(signal, true), listing);
}

/** @param {Listed[]} tables @param {Map<string, TableHealth|undefined>} healths */
function tableOfTables(tables, healths) {
  /** @param {(health: Health) => string} formatHealth @returns {(listed: Listed) => string|undefined} */
  const figure = (formatHealth) => ({ table }) => {
    const health = healths.get(table)?.health;
    return health && formatHealth(health);
  };
  return dataTable(tables, ({ table }) => table, [
    { title: "Table", cell: ({ table }) => tableLink(table) },
    { title: "Engine", cell: ({ engine, readOnly }) => h("div.buttons", engineBadge(engine), readOnly && badge("Read-only")) },
    { title: "Rows", kind: "number", cell: figure(({ rows }) => number(rows)) },
    { title: "Size", kind: "number", cell: figure((health) => bytes(health.bytes)) },
    { title: "Files", kind: "number", cell: figure(({ files }) => number(files)) },
    { title: "Health", cell: ({ table, capabilities }) => Boolean(capabilities.data_files) && healthBadge(healths.get(table)) },
    {
      title: "Controls", kind: "controls",
      cell: ({ table }) => h("a.button.small", { href: address("actions", "new", { table }), "aria-label": `Deduplicate ${table}` }, "Deduplicate"),
    },
  ]);
}

/** @param {TableHealth} [checked] */
export function healthBadge(checked) {
  if (!checked) return h("span.skeleton", { role: "img", "aria-label": "Loading" });
  if (!checked.health) return h("span.badge.danger", { title: checked.error }, "Cannot be read");
  return checked.health.advice ? badge(`Needs ${checked.health.advice}`, "warning") : badge("Healthy", "good");
}
