// The action that is being edited. The form and the JSON both read and write this alone.

import { get } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { defaultName } from "../lib/format.js";
import { changedFields, ruleWords } from "./rule.js";

/** @import {Child} from "../lib/dom.js" */
/** @import {Typed} from "../ui/combobox.js" */
/** @import {Action, Description} from "../lib/types.js" */

export class Draft {
  /** @type {Action} */
  action = { table: "" };
  /** @type {Description|undefined} The definition of the action's table, once it is known. */
  table;
  /** @type {unknown} Why that is not known. */
  tableFailure;
  /** @type {Record<string, string>} Text that has not become part of the action, by the id of its box. It stops the form. */
  typed = {};
  /** @type {string[]} What the last change of table cleared, in words. */
  cleared = [];
  /** @type {{action: Action, message: string}|undefined} */
  #wrong;
  /** @type {(() => void)[]} */
  #listeners = [];
  #describing = new AbortController();

  /** Calls the listener now and after each change. @param {() => void} listener */
  watch(listener) {
    this.#listeners.push(listener);
    listener();
  }

  /** Calls the listener now, and whenever the table or what it depends on has changed. @param {() => unknown} dependsOn @param {() => void} listener */
  watchOnly(dependsOn, listener) {
    /** @type {string|undefined} */
    let last;
    this.watch(() => {
      const [before, now] = [last, JSON.stringify([this.table?.table, dependsOn()])];
      last = now;
      if (now !== before) listener();
    });
  }

  /** An element that is built anew whenever what it depends on has changed. @param {() => unknown} dependsOn @param {() => Child} render */
  view(dependsOn, render) {
    const element = h("div.group");
    this.watchOnly(dependsOn, () => fill(element, render()));
    return element;
  }

  /** Keeps an input up to date, except while it is typed in. @param {HTMLInputElement} input @param {() => string|undefined} value */
  bind(input, value) {
    const show = () => {
      if (document.activeElement !== input) input.value = value() ?? "";
    };
    this.watch(show);
    input.addEventListener("blur", show);
    return input;
  }

  /** A field that is set to undefined is left out. @param {Partial<Action>} fields */
  update(fields) {
    this.replace({ ...this.action, ...fields });
  }

  /** @param {Action} action */
  replace(action) {
    delete this.typed.json;
    this.rebase(action);
  }

  /** Like replace, for a change that the user did not make: JSON that they are typing is kept. @param {Action} action */
  rebase(action) {
    const otherTable = action.table !== this.action.table;
    this.action = action;
    if (!otherTable) return this.#changed();
    this.cleared = [];
    this.describe();
  }

  /** @param {string} box @param {string|undefined} text */
  type(box, text) {
    if (text === undefined) delete this.typed[box];
    else this.typed[box] = text;
    this.#changed();
  }

  /** @param {string} box @returns {Typed} */
  typedIn(box) {
    return { get: () => this.typed[box], set: (text) => this.type(box, text) };
  }

  /** @param {Action} action @param {string} message What the server finds wrong with it. */
  markWrong(action, message) {
    this.#wrong = { action, message };
    this.#changed();
  }

  /**
   * Moves to another table. Only the key, the order, the merging and the guards that were lifted for the old table's rows
   * are cleared. A filter stays even if it does not fit, since without it a run would reach more rows.
   * @param {string} table
   */
  async chooseTable(table) {
    const { keys, except, survivor, null_keys, references, fill_nulls, also_repoint, ...kept } = this.action;
    if (table === kept.table) return;
    const [before, after] = [ruleWords(this.action), ruleWords(kept)];
    this.cleared = Object.keys(before).filter((label) => before[label] !== after[label]).map((label) => `${label} (${before[label]})`);
    for (const box of ["key", "except", "order", "fill"]) delete this.typed[box];
    this.action = { ...kept, table, name: !kept.name || kept.name === defaultName(kept.table) ? defaultName(table) : kept.name };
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

  /** The capabilities of the table's engine. There are none until a table is chosen. */
  get can() {
    return this.table?.capabilities ?? {};
  }

  /** Whether the JSON that is being typed has not become the action. */
  get unread() {
    return "json" in this.typed;
  }

  /** A text that changes whenever a scan would count differently. */
  get rule() {
    const { name, backup, keep_removed, undo_for, keys, except = [], survivor, ...others } = this.action;
    const set = Object.entries(others).filter(([, value]) => value !== undefined).sort();
    return JSON.stringify([this.unread, this.keys, except, survivor?.mode ?? "any", survivor?.order_by ?? [], set]);
  }

  /** What the server finds wrong with the action as it is now, or "". */
  get validationError() {
    return this.#wrong && !changedFields(this.#wrong.action, this.action).length ? this.#wrong.message : "";
  }

  /** What to do about text in the form that is not part of the action, or "". */
  get unfinished() {
    const { json, limit, ...pickers } = this.typed;
    const [unchosen] = Object.values(pickers);
    if (unchosen) return `“${unchosen}” is typed but not chosen. Choose it from its list, or clear its box.`;
    return limit ? `The removal limit “${limit}” is not a percentage from 0 to 100.` : "";
  }

  /** What the user has entered that stops the form, or "". */
  get obstacle() {
    return this.unfinished || (this.validationError && !this.unread ? "The action has a mistake. Correct it first." : "");
  }

  /** What the action still lacks, or "". */
  get incomplete() {
    const { table, survivor } = this.action;
    if (this.unread) return "Finish the JSON first.";
    if (!table) return "Choose a table first.";
    if (!this.table) return this.tableFailure ? "The table cannot be read." : "Reading the table's columns…";
    if (!this.keys.length) return "Choose a key first.";
    return survivor?.mode && survivor.mode !== "any" && !survivor.order_by?.length ? "Choose an order column first." : "";
  }

  /** What has to be done before the action can be used, or "". */
  get missing() {
    return this.obstacle || this.incomplete;
  }
}
