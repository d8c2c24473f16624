// The connections and their tables, listed once for all pages.

import { lines } from "./api.js";
import { splitTable } from "./format.js";

/** @import {Problem} from "./types.js" */
/** @typedef {{table: string, name: string, dataset: string, connection: string, engine: string, readOnly?: boolean, lowered: string}} Listed */
/** @typedef {{name: string, engine: string, read_only?: boolean, tables?: Listed[], problem?: string}} Connection */

const staleAfterMs = 5000;

/** Tells its listeners of each connection's answer, as a "change" event. */
class Catalog extends EventTarget {
  /** @type {Connection[]|undefined} */
  connections;
  /** @type {unknown} Why not even the connections are known. */
  failure;
  #listedAt = 0;
  #listing = new AbortController();

  /** Calls the listener now and at each change. @param {() => void} listener @param {AbortSignal} signal */
  watch(listener, signal) {
    this.addEventListener("change", listener, { signal });
    if (this.failure || Date.now() - this.#listedAt > staleAfterMs) this.refresh();
    listener();
  }

  async refresh() {
    this.#listing.abort();
    const { signal } = (this.#listing = new AbortController());
    this.#listedAt = Date.now();
    this.failure = undefined;
    try {
      /** @type {AsyncGenerator<{connections?: Connection[], connection?: string, tables?: string[], problem?: Problem}>} */
      const answers = lines("tables", undefined, signal);
      for await (const { connections = [], connection, tables = [], problem } of answers) {
        if (connection !== undefined) this.#setTables(connection, tables, problem);
        else if (problem) throw new Error(problem.message);
        else this.#setConnections(connections);
        this.dispatchEvent(new Event("change"));
      }
    } catch (failure) {
      if (signal.aborted) return;
      this.failure = failure;
      this.dispatchEvent(new Event("change"));
    }
  }

  /** Keeps the tables that are known until newer ones come. @param {Connection[]} connections */
  #setConnections(connections) {
    this.connections = connections.map((fresh) => this.connections?.find((old) => old.name === fresh.name && !old.problem) ?? fresh);
  }

  /** @param {string} name @param {string[]} tables @param {Problem} [problem] */
  #setTables(name, tables, problem) {
    const connection = this.connections?.find((each) => each.name === name);
    if (!connection) return;
    connection.problem = problem?.message;
    connection.tables = tables.map((table) =>
      ({ table, ...splitTable(table), connection: name, engine: connection.engine, capabilities: connection.capabilities, readOnly: connection.read_only, lowered: table.toLowerCase() }));
  }

  /** The connections that have not answered yet. */
  get awaited() {
    return this.failure ? [] : (this.connections ?? []).filter(({ tables }) => !tables);
  }

  /** Whether every connection has answered that it has no table. */
  get isEmpty() {
    return !this.failure && Boolean(this.connections?.every(({ tables, problem }) => tables?.length === 0 && !problem));
  }

  /** Returns the tables whose full name holds every word, first those whose own name is or starts with the last. @param {string} query */
  search(query) {
    const words = query.toLowerCase().split(/\s+/).filter(Boolean);
    const found = (this.connections ?? []).flatMap(({ tables = [] }) => tables)
      .filter(({ lowered }) => words.every((word) => lowered.includes(word)));
    const last = words.at(-1)?.split("/").at(-1);
    if (!last) return found;
    /** @param {Listed} listed */
    const rank = ({ lowered }) => (lowered.endsWith(`/${last}`) ? 0 : lowered.startsWith(last, lowered.lastIndexOf("/") + 1) ? 1 : 2);
    return found.sort((a, b) => rank(a) - rank(b));
  }
}

export const catalog = new Catalog();
