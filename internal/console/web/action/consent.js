import { isFailure, startRun } from "../lib/api.js";
import { messageOf } from "../lib/messages.js";
import { ask } from "../ui/dialog.js";

/** @import {Action} from "../lib/types.js" */

/**
 * Does something that leads to runs of an action. If the server says that those could not be
 * undone, it asks first, and returns undefined for a no.
 * @template T
 * @param {Action} action @param {string} verb @param {(given: {action: Action, permanent: boolean}) => Promise<T>} work
 */
export async function withConsent(action, verb, work) {
  try {
    return await work({ action, permanent: false });
  } catch (cause) {
    if (!isFailure(cause, "Permanent")) throw cause;
    const choice = await ask("This cannot be undone", messageOf(cause),
      { label: `${verb} with no undo`, tone: "danger" }, { label: `${verb} with an undo`, tone: "primary" });
    if (choice < 0) return undefined;
    return work(choice === 0 ? { action, permanent: true } : { action: { ...action, keep_removed: undefined, undo_for: undefined }, permanent: false });
  }
}

/** @param {Action} action @param {string} [savedId] The saved action that it comes from. */
export const runAction = (action, savedId) => withConsent(action, "Run", (given) => startRun("deduplicate", { ...given, saved_action: savedId }));
