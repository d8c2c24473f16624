// An action in words, and how two of them differ.

import { h } from "../lib/dom.js";
import { count, keyRule, percentage, survivorRule, title } from "../lib/format.js";

/** @import {Action, SavedAction, ScheduleInfo} from "../lib/types.js" */
/** @typedef {Record<string, string|undefined>} Words What is set, by the label of its control. */
/** @typedef {{label: string, from: string, to: string}} Difference */

/** @type {Record<string, string>} */
export const nullChoices = { "": "Stop if it matters", equal: "They match each other", distinct: "Keep all such rows" };
/** @type {Record<string, string>} */
export const referenceChoices = { "": "Stop the run", repoint: "Repoint them to the row that stays", merge: "Repoint them, and merge those that collide" };
/** @type {Record<string, string>} */
export const deleteModes = { "": "As the table says", "copy-on-write": "Copy-on-write", "merge-on-read": "Merge-on-read" };

/** Every field but the name. One that has no words here yet is shown as JSON. @param {Action} action @returns {Words} */
export function ruleWords(action) {
  const { name, table, keys, except, survivor, where, max_removed_fraction, null_keys, references, backup, keep_removed, undo_for, delete_mode,
    delete_when, remember_deletes, fill_nulls, also_repoint, report, ...others } = action;
  return {
    "Table": table,
    "Key": keyRule(action),
    "Row to keep": survivorRule(action),
    "Only rows where": where,
    "Delete a key when": delete_when,
    "Remember deletes for": remember_deletes,
    "Remove at most": max_removed_fraction === undefined ? undefined : `${percentage(max_removed_fraction)}%`,
    "NULL or empty keys": null_keys && nullChoices[null_keys],
    "References": references && referenceChoices[references],
    "Also repoint": also_repoint?.join(", "),
    "Fill NULLs in": fill_nulls?.join(", "),
    "Report": report,
    "Backup": backup ? "before each run" : undefined,
    "Removed rows": keep_removed === undefined ? undefined : keep_removed ? "kept until you drop them" : "not kept",
    "Keep the undo for": undo_for,
    "Deletes": delete_mode && deleteModes[delete_mode],
    ...Object.fromEntries(Object.entries(others).map(([field, value]) => [field, JSON.stringify(value)])),
  };
}

/** What a schedule runs. @param {ScheduleInfo} schedule @returns {Words} */
export const workWords = ({ action, pipeline }) =>
  (action ? ruleWords(action) : { Runs: pipeline ? `a pipeline of ${count(pipeline.steps.length, "step")}` : "something that cannot be read" });

/** @param {Words} before @param {Words} after @returns {Difference[]} */
export const differences = (before, after) => Object.keys({ ...before, ...after })
  .map((label) => ({ label, from: before[label] ?? "not set", to: after[label] ?? "not set" }))
  .filter(({ from, to }) => from !== to);

/** What would change in an action's schedule if it ran the action as saved. @param {SavedAction} saved */
export const drift = ({ action, schedule }) => (schedule ? differences(workWords(schedule), ruleWords(action)) : []);

/** What someone else has changed in a saved action or its times. @param {Pick<SavedAction, "action"|"schedule">} before @param {SavedAction} after */
export function changesBetween(before, after) {
  /** @param {typeof before} saved */
  const words = ({ action, schedule }) => ({ Name: title(action), ...ruleWords(action), Schedule: schedule && `${schedule.cron} (${schedule.time_zone})` });
  return differences(words(before), words(after));
}

/** @param {Difference[]} list @param {string} before @param {string} after The headings. */
export const differenceTable = (list, before, after) => list.length > 0 && h("table.differences",
  h("thead", h("tr", h("td"), h("th", { scope: "col" }, before), h("th", { scope: "col" }, after))),
  h("tbody", list.map(({ label, from, to }) => h("tr", h("th", { scope: "row" }, label), h("td", from), h("td", to)))));

/** @param {Action} before @param {Action} after */
export const changedFields = (before, after) => /** @type {(keyof Action)[]} */ (Object.keys({ ...before, ...after }))
  .filter((field) => JSON.stringify(before[field]) !== JSON.stringify(after[field]));

/** Applies the edits between `before` and `after` to another action. @param {Action} onto @param {Action} before @param {Action} after @returns {Action} */
export const withEdits = (onto, before, after) => ({ ...onto, ...Object.fromEntries(changedFields(before, after).map((field) => [field, after[field]])) });

/** @param {Action} action */
export const hasNoUndoTime = ({ undo_for }) => Boolean(undo_for) && !/[1-9]/.test(undo_for ?? "");

/** For how long PostgreSQL keeps a run's removed rows. @param {Action} action @returns {"forever"|"none"|"window"} */
export function keeping(action) {
  if (action.backup || action.keep_removed) return "forever";
  return action.keep_removed === false || hasNoUndoTime(action) ? "none" : "window";
}
