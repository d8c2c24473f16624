// The action that is being edited. The form and the JSON both read and write this alone.

import { get } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { defaultName } from "../lib/format.js";

/** @import {Child} from "../lib/dom.js" */
/** @import {Action, Description} from "../lib/types.js" */

export class Draft {
  /** @type {Action} */
  action = { table: "" };
  /** @type {Description|undefined} The definition of the action's table, once it is known. */
  table;
  /** @type {unknown} Why that is not known. */
  tableFailure;
  /** Set while the JSON that is being typed has not become the action. */
  unread = false;
  /** @type {(() => void)[]} */
  #listeners = [];
  #describing = new AbortController();

  /** Calls the listener now and after each change. @param {() => void} listener */
  watch(listener) {
    this.#listeners.push(listener);
    listener();
  }

  /**
   * An element that is built anew whenever what it depends on has changed.
   * @param {() => unknown} dependsOn @param {() => Child} render
   */
  view(dependsOn, render) {
    const element = h("div.group");
    /** @type {string|undefined} */
    let shown;
    this.watch(() => {
      const now = JSON.stringify([this.table?.table, dependsOn()]);
      if (now !== shown) fill(element, render());
      shown = now;
    });
    return element;
  }

  /** A field that is set to undefined is left out. @param {Partial<Action>} fields */
  update(fields) {
    this.replace({ ...this.action, ...fields });
  }

  /** @param {Action} action */
  replace(action) {
    const otherTable = action.table !== this.action.table;
    this.action = action;
    this.unread = false;
    if (otherTable) this.describe();
    else this.#changed();
  }

  markUnread() {
    this.unread = true;
    this.#changed();
  }

  /** Starts over on another table, keeping only what names none of its columns. @param {string} table */
  async chooseTable(table) {
    const { table: previous, name, backup } = this.action;
    if (table === previous) return;
    this.action = { table, name: !name || name === defaultName(previous) ? defaultName(table) : name, backup };
    const described = await this.describe();
    if (described?.identifier && !this.action.keys && !this.unread) this.update({ keys: described.identifier });
  }

  /** Returns the definition, unless it cannot be read or another table has been chosen since. */
  async describe() {
    this.#describing.abort();
    const { signal } = (this.#describing = new AbortController());
    this.table = this.tableFailure = undefined;
    this.#changed();
    if (!this.action.table) return undefined;
    /** @type {Promise<Description>} */
    const asked = get(`table?${new URLSearchParams({ name: this.action.table })}`, signal);
    const [answer] = await Promise.allSettled([asked]);
    if (signal.aborted) return undefined;
    if (answer.status === "fulfilled") this.table = answer.value;
    else this.tableFailure = answer.reason;
    this.#changed();
    return this.table;
  }

  #changed() {
    for (const listener of this.#listeners) listener();
  }

  /** The key that a run would use. */
  get keys() {
    return this.action.keys ?? this.table?.identifier ?? [];
  }

  get wholeRow() {
    return this.keys[0] === "*";
  }

  get isPostgres() {
    return this.table?.engine === "postgres";
  }

  /** A text that changes whenever a scan would count differently. */
  get rule() {
    const { table, except = [], survivor, null_keys, max_removed_fraction, where, references } = this.action;
    return JSON.stringify([this.unread, table, this.keys, except, survivor?.mode ?? "any", survivor?.order_by ?? [],
      null_keys, max_removed_fraction, where, references]);
  }

  /** What has to be done before the action can be used, or "". */
  get missing() {
    const { table, survivor } = this.action;
    if (this.unread) return "Finish the JSON first.";
    if (!table) return "Choose a table first.";
    if (!this.table) return this.tableFailure ? "The table cannot be read." : "Reading the table's columns…";
    if (!this.keys.length) return "Choose a key first.";
    return survivor?.mode && survivor.mode !== "any" && !survivor.order_by?.length ? "Choose an order column first." : "";
  }
}
