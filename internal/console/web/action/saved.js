// What can be done with a saved action.

import { get, send } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { title } from "../lib/format.js";
import { attempt, toast } from "../ui/dialog.js";
import { notice } from "../ui/states.js";
import { withConsent } from "./consent.js";
import { deleteAfterAsking } from "./deletion.js";
import { differenceTable, drift } from "./rule.js";

/** @import {Action, SavedAction, Timing} from "../lib/types.js" */

/** @param {string} id @param {AbortSignal} [signal] @returns {Promise<SavedAction>} */
export const loadAction = (id, signal) => get(`actions/${encodeURIComponent(id)}`, signal);

/**
 * Saves over an action, or without one adds it. Its schedule then runs it too. It fails as "Changed" if what
 * it saves over is no longer as given.
 * @param {SavedAction|undefined} over @param {Action} action @param {Timing} [timing] When it is to run from now on.
 * @returns {Promise<SavedAction|undefined>} Undefined if the user thought better of it.
 */
export const saveAction = (over, action, timing) => withConsent(action, "Schedule", (given) =>
  (over ? send("PUT", `actions/${over.id}`, { ...given, timing, version: over.version }) : send("POST", "actions", { ...given, timing })));

/** Reports whether it was deleted. @param {SavedAction} saved */
export const deleteAction = ({ id, action, schedule, version }) => deleteAfterAsking("action", `actions/${id}`, version,
  `“${title(action)}”${schedule ? " and its schedule" : ""} will be gone. The table ${action.table} and its past runs stay.`);

/**
 * Warns of a schedule that runs something other than its action, as after an edit outside the console.
 * @param {SavedAction} saved @param {(stored: SavedAction) => void} onChange
 */
export function driftNotice(saved, onChange) {
  const different = drift(saved);
  const scheduled = saved.schedule?.action;

  /** @param {string} label @param {Action} action */
  const use = (label, action) => h("button.button.small", {
    onclick: attempt("Nothing was changed", async () => {
      const stored = await saveAction(saved, action);
      if (!stored) return;
      toast("The action and its schedule now agree");
      onChange(stored);
    }),
  }, label);

  return different.length > 0 && notice("warning", `The schedule of “${title(saved.action)}” runs another rule`,
    ["One of them was changed outside the console.", differenceTable(different, "The schedule runs", "The saved action")],
    scheduled && use("Use the schedule's rule for both", { ...scheduled, name: saved.action.name }), use("Use the saved rule for both", saved.action));
}
