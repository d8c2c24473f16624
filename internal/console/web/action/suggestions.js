// Keys that a profile of the table proposes.

import { preview } from "../lib/api.js";
import { fill, h, patch } from "../lib/dom.js";
import { count, keyRule } from "../lib/format.js";
import { hint } from "../ui/fields.js";
import { failure, progressBar } from "../ui/states.js";

/** @import {Candidate, Profile} from "../lib/types.js" */
/** @import {Draft} from "./draft.js" */

/** @param {Draft} draft @param {AbortSignal} signal */
export function suggestions(draft, signal) {
  const element = h("div.group", { "aria-live": "polite" });
  let profiling = new AbortController();

  function offer() {
    profiling.abort();
    fill(element, draft.table && h("div.toggle", hint("Not sure of the key? This reads the whole table, and changes nothing."),
      h("button.button.small", { id: "suggest", onclick: suggest }, "Suggest a key")));
  }

  async function suggest() {
    profiling = new AbortController();
    const wanted = AbortSignal.any([signal, profiling.signal]);
    const bar = h("div", { "aria-hidden": "true" }, progressBar({ doing: "starting" }));
    fill(element, h("div.placeholder.scanning", bar, h("button.button.small", { id: "suggest", onclick: offer }, "Stop")));
    /** @type {Promise<Profile>} */
    const asked = preview("profile", { table: draft.action.table }, wanted, (progress) => patch(bar, progressBar(progress)));
    const [answer] = await Promise.allSettled([asked]);
    if (wanted.aborted) return;
    if (answer.status === "rejected") return fill(element, failure("No key could be suggested", answer.reason, suggest));
    fill(element, hint(answer.value.summary), h("ul.suggestions", answer.value.candidates.map(row)));
  }

  /** @param {Candidate} candidate @param {number} index */
  function row(candidate, index) {
    const { keys, except, order_by, null_keys, rows_to_remove, why } = candidate;
    const action = { table: draft.action.table, keys, except: except.length ? except : undefined, null_keys };

    function use() {
      for (const box of ["key", "except"]) draft.type(box, undefined);
      draft.update(order_by.length ? { ...action, survivor: { mode: "latest", order_by } } : action);
      offer();
    }

    return h("li.toggle", h("div", h("b", keyRule(action)), ` · ${count(rows_to_remove, "row")} to remove`, hint(why)),
      h("button.button.small", { id: index ? false : "suggest", "aria-label": `Use ${keyRule(action)}`, onclick: use }, "Use"));
  }

  draft.watchOnly(() => null, offer);
  return element;
}
