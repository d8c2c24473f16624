// What is known of each table's files and duplicates, and the ways to choose and sort tables by it.

import { get, isFailure, send } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { messageOf } from "../lib/messages.js";
import { badge } from "../ui/parts.js";

/** @import {Listed} from "../lib/catalog.js" */
/** @import {DuplicateCount, TableHealth} from "../lib/types.js" */
/** @typedef {Partial<TableHealth> & {duplicates?: DuplicateCount}} Known */

const tablesPerRequest = 100;

/** Those with needsFiles take a read of every matching table's metadata. @type {Record<string, {label: string, needsFiles?: boolean, has: (known: Known) => boolean}>} */
export const healthFilters = {
  "": { label: "Any health", has: () => true },
  duplicates: { label: "Has duplicates", has: ({ duplicates }) => Boolean(duplicates?.rows) },
  unscanned: { label: "Never scanned", has: ({ duplicates }) => !duplicates },
  optimize: { label: "Needs optimize", needsFiles: true, has: ({ health }) => health?.advice === "optimize" },
  vacuum: { label: "Needs vacuum", needsFiles: true, has: ({ health }) => health?.advice === "vacuum" },
  unreadable: { label: "Cannot be read", needsFiles: true, has: ({ error }) => Boolean(error) },
};

/** The highest figure comes first. @type {Record<string, {label: string, needsFiles?: boolean, figure: (known: Known) => number|undefined}>} */
export const healthOrders = {
  "": { label: "By name", figure: () => 0 },
  duplicates: { label: "Most duplicates first", figure: ({ duplicates }) => duplicates?.rows },
  small: { label: "Most small files first", needsFiles: true, figure: ({ health }) => health?.small_files },
  size: { label: "Largest first", needsFiles: true, figure: ({ health, estimate }) => (health ?? estimate)?.bytes },
};

export class Healths {
  /** @type {unknown} Why the console itself gave no answer, which says nothing about any table. */
  unreachable;
  /** @type {Map<string, TableHealth>} */
  #checked = new Map();
  /** @type {Map<string, DuplicateCount>} */
  #duplicates = new Map();
  /** @type {Set<string>} The connections that have a request under way. */
  #asking = new Set();

  /** @param {() => void} onChange @param {AbortSignal} signal */
  constructor(onChange, signal) {
    this.signal = signal;
    this.changed = () => signal.aborted || onChange();
    get("duplicates", signal).then((counts) => (this.#duplicates = new Map(Object.entries(counts))), (cause) => (this.unreachable = cause)).then(this.changed);
  }

  /** @param {Listed} listed @returns {Known} */
  of({ table }) {
    return { ...this.#checked.get(table), duplicates: this.#duplicates.get(table) };
  }

  /** @param {Listed[]} tables */
  unchecked(tables) {
    return tables.filter(({ table }) => !this.#checked.has(table));
  }

  /** Asks about the next few of each connection. The change that follows leads to the next call. @param {Listed[]} tables */
  check(tables) {
    Map.groupBy(this.unchecked(tables), ({ connection }) => connection).forEach(async (listed, connection) => {
      if (this.#asking.has(connection)) return;
      this.#asking.add(connection);
      const names = listed.slice(0, tablesPerRequest).map(({ table }) => table);
      /** @type {TableHealth[]} */
      const answers = await send("POST", "health", names, this.signal).catch((cause) => {
        if (isFailure(cause, "Unreachable", "Denied")) this.unreachable = cause;
        return names.map((table) => ({ table, error: messageOf(cause) }));
      });
      names.forEach((table, index) => this.#checked.set(table, answers[index]));
      this.#asking.delete(connection);
      this.changed();
    });
  }
}

/** @param {Known} known */
export function healthBadge({ table, health, error }) {
  if (!table) return h("span.skeleton", { role: "img", "aria-label": "Loading" });
  if (error) return h("span.badge.danger", { title: error }, "Cannot be read");
  return health && (health.advice ? badge(`Needs ${health.advice}`, "warning") : badge("Healthy", "good"));
}
