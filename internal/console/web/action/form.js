// The form of the left panel.

import { send } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { parsePercentage, percentage } from "../lib/format.js";
import { inConsoleWords } from "../lib/messages.js";
import { field, hint, select, textInput } from "../ui/fields.js";
import { notice } from "../ui/states.js";
import { keyPicker } from "./key-picker.js";
import { mergingOptions } from "./merging.js";
import { deleteModes, nullChoices, referenceChoices } from "./rule.js";
import { suggestions } from "./suggestions.js";
import { survivorPicker } from "./survivor.js";
import { tablePicker } from "./table-picker.js";

/** @import {Problem} from "../lib/types.js" */
/** @import {Draft} from "./draft.js" */

/** @param {Draft} draft @param {AbortSignal} signal */
export function actionForm(draft, signal) {
  const name = draft.bind(textInput("name", "Deduplicate - table", (text) => draft.update({ name: text || undefined })), () => draft.action.name);
  return h("div.body.form", tablePicker(draft, signal), field("Name", name), keyPicker(draft), suggestions(draft, signal),
    survivorPicker(draft), moreOptions(draft), mergingOptions(draft), validationErrors(draft, signal));
}

/** @param {Draft} draft */
function moreOptions(draft) {
  const where = textInput("where", "loaded_at >= now() - 3d", (text) => draft.update({ where: text.trim() || undefined }));
  where.classList.add("mono");

  /**
   * A choice that is set stays in view even where it does not apply, so that it can be taken back.
   * @param {"null_keys"|"references"|"delete_mode"} name @param {string} label @param {Record<string, string>} options @param {() => boolean} applies
   */
  const choice = (name, label, options, applies) => draft.view(() => [draft.action[name], applies()], () => (applies() || draft.action[name]) &&
    field(label, select(name, options, draft.action[name] ?? "", (chosen) => draft.update({ [name]: chosen || undefined }))));

  const details = h("details.more", h("summary", "Filter and guards"), h("div.form",
    field("Only rows where", draft.bind(where, () => draft.action.where), hint("Other rows are neither compared nor touched.")),
    h("div.pair", choice("null_keys", "NULL or empty keys", nullChoices, () => !draft.wholeRow), limitField(draft)),
    choice("references", "If rows reference a row that goes", referenceChoices, () => Boolean(draft.can.foreign_keys)),
    choice("delete_mode", "How rows are deleted", deleteModes, () => Boolean(draft.can.data_files))));
  draft.watch(() => {
    const { where: filter, null_keys, max_removed_fraction, references, delete_mode } = draft.action;
    if ((filter ?? null_keys ?? max_removed_fraction ?? references ?? delete_mode ?? draft.typed.limit) !== undefined) details.open = true;
  });
  return details;
}

/** Text that is no percentage stops the form, and never means no limit. @param {Draft} draft */
function limitField(draft) {
  const limit = textInput("limit", "No limit", (text) => {
    const fraction = parsePercentage(text);
    draft.type("limit", Number.isNaN(fraction) ? text : undefined);
    if (!Number.isNaN(fraction)) draft.update({ max_removed_fraction: fraction });
  });
  limit.inputMode = "decimal";
  const shown = () => draft.typed.limit ?? (draft.action.max_removed_fraction === undefined ? "" : percentage(draft.action.max_removed_fraction));
  return field("Remove at most (% of rows)", draft.bind(limit, shown),
    draft.view(() => "limit" in draft.typed, () => "limit" in draft.typed && h("p.hint.danger-text", "Write a percentage from 0 to 100, such as 10 or 2.5.")));
}

/** What the server finds wrong with the action, a moment after each change. @param {Draft} draft @param {AbortSignal} signal */
function validationErrors(draft, signal) {
  let timer = 0;
  draft.watchOnly(() => [draft.action, draft.incomplete], () => {
    const { action } = draft;
    clearTimeout(timer);
    if (draft.incomplete) return;
    timer = setTimeout(async () => {
      /** @type {{problem?: Problem}} */
      const { problem } = await send("POST", "check", action, signal).catch(() => ({})); // A save, a scan or a run will say so too.
      if (problem) draft.markWrong(action, problem.message);
    }, 400);
  });
  return draft.view(() => draft.validationError, () => draft.validationError && notice("danger", "The action has a mistake", inConsoleWords(draft.validationError)));
}
