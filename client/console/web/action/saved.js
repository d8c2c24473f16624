// What can be done with a saved action.

import { send } from "../lib/api.js";
import { title } from "../lib/format.js";
import { confirmed, toast } from "../ui/dialog.js";
import { withConsent } from "./consent.js";

/** @import {Action, SavedAction} from "../lib/types.js" */

/** Saves over the action with this id, or without one adds it. @param {string|undefined} id @param {Action} action @returns {Promise<SavedAction|undefined>} */
export const saveAction = (id, action) =>
  withConsent(action, "Schedule", (given) => (id ? send("PUT", `actions/${id}`, given) : send("POST", "actions", given)));

/** Reports whether it was deleted. @param {SavedAction} saved */
export async function deleteAction({ id, action }) {
  const sure = await confirmed("Delete this action?", `“${title(action)}” and any schedule of it will be gone. Its table and its past runs stay.`, "Delete");
  if (sure) {
    await send("DELETE", `actions/${id}`);
    toast("Action deleted");
  }
  return sure;
}
