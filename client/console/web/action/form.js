// The form of the left panel.

import { send } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { capitalized } from "../lib/format.js";
import { field, hint, select, textInput } from "../ui/fields.js";
import { notice } from "../ui/states.js";
import { keyPicker } from "./key-picker.js";
import { survivorPicker } from "./survivor.js";
import { tablePicker } from "./table-picker.js";

/** @import {Problem} from "../lib/types.js" */
/** @import {Draft} from "./draft.js" */

/** @param {Draft} draft @param {AbortSignal} signal */
export function actionForm(draft, signal) {
  const name = boundInput(draft, textInput("name", "Deduplicate - table", (text) => draft.update({ name: text || undefined })), () => draft.action.name);
  return h("div.body.form", tablePicker(draft, signal), field("Name", name), keyPicker(draft), survivorPicker(draft), moreOptions(draft), mistakes(draft, signal));
}

/** Keeps an input up to date, except while it is typed in. @param {Draft} draft @param {HTMLInputElement} input @param {() => string|number|undefined} value */
function boundInput(draft, input, value) {
  draft.watch(() => {
    if (document.activeElement !== input) input.value = String(value() ?? "");
  });
  return input;
}

const nullChoices = { "": "Stop if it matters", equal: "NULL matches NULL", distinct: "Keep all such rows" };
const referenceChoices = { refuse: "Stop the run", repoint: "Repoint them to the row that stays" };

/** @param {Draft} draft */
function moreOptions(draft) {
  const where = textInput("where", "loaded_at >= now() - 3d", (text) => draft.update({ where: text.trim() || undefined }));
  where.classList.add("mono");
  // What is not a number becomes a limit that is refused, and never no limit.
  const limit = textInput("limit", "100", (text) =>
    draft.update({ max_removed_fraction: text.trim() ? (Number.isFinite(Number(text)) ? rounded(Number(text) / 100) : -1) : undefined }));
  limit.inputMode = "decimal";
  const percentage = () => draft.action.max_removed_fraction && rounded(draft.action.max_removed_fraction * 100);

  const details = h("details.more", h("summary", "Filter and guards"), h("div.form",
    field("Only rows where", boundInput(draft, where, () => draft.action.where), hint("Other rows are neither compared nor touched.")),
    h("div.pair",
      draft.view(() => [draft.action.null_keys, draft.wholeRow], () => !draft.wholeRow && field("Rows with NULL in the key",
        select("null-keys", nullChoices, draft.action.null_keys ?? "", (choice) => draft.update({ null_keys: choice || undefined })))),
      field("Remove at most (% of rows)", boundInput(draft, limit, percentage))),
    draft.view(() => draft.action.references, () => draft.isPostgres && field("If rows reference a row that goes",
      select("references", referenceChoices, draft.action.references ?? "refuse", (choice) => draft.update({ references: choice === "refuse" ? undefined : choice }))))));
  draft.watch(() => {
    const { where: filter, null_keys, max_removed_fraction, references } = draft.action;
    if ((filter ?? null_keys ?? max_removed_fraction ?? references) !== undefined) details.open = true;
  });
  return details;
}

/** @param {number} value */
const rounded = (value) => Number(value.toPrecision(12));

/** What the server finds wrong with the action, a moment after each change. @param {Draft} draft @param {AbortSignal} signal */
function mistakes(draft, signal) {
  const element = h("div.group");
  let timer = 0;
  draft.watch(() => {
    const { action } = draft;
    clearTimeout(timer);
    if (draft.missing) return fill(element);
    timer = setTimeout(async () => {
      /** @type {{problem?: Problem}} */
      const { problem } = await send("POST", "check", action, signal).catch(() => ({})); // A scan or a run will say so too.
      if (action === draft.action) fill(element, problem && notice("danger", null, capitalized(problem.message)));
    }, 400);
  });
  return element;
}
