import { Failure, startRun } from "../lib/api.js";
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
    if (!(cause instanceof Failure && cause.kind === "Permanent")) throw cause;
    const choice = await ask("This cannot be undone", `${cause.message} If they are kept in a table beside it, an undo can put them back.`,
      { label: `${verb} with no undo`, tone: "danger" }, { label: "Keep the removed rows", tone: "primary" });
    if (choice < 0) return undefined;
    return work(choice === 0 ? { action, permanent: true } : { action: { ...action, keep_removed: true }, permanent: false });
  }
}

/** @param {Action} action */
export const runAction = (action) => withConsent(action, "Run", (given) => startRun("deduplicate", given));
