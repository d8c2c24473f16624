// Edits that are not saved stay with the browser's tab, through a run, another page or a reload.

/** @import {Action} from "../lib/types.js" */
/** @typedef {{base: Action, action: Action, typed: Record<string, string>}} KeptDraft The base is the action before the edits. */

/** @param {string} key @returns {KeptDraft|undefined} */
export const keptDraft = (key) => JSON.parse(sessionStorage.getItem(`draft ${key}`) ?? "null") ?? undefined;

/** Keeps a draft, or without one forgets it. @param {string} key @param {KeptDraft} [draft] */
export function keepDraft(key, draft) {
  if (draft) sessionStorage.setItem(`draft ${key}`, JSON.stringify(draft));
  else sessionStorage.removeItem(`draft ${key}`);
}
