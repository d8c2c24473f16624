// The backup switch, and how long a run can be undone.

import { h } from "../lib/dom.js";
import { splitTable } from "../lib/format.js";
import { field, hint, select, textInput, toggle } from "../ui/fields.js";
import { notice } from "../ui/states.js";
import { hasNoUndoTime, keeping } from "./rule.js";

/** @import {Draft} from "./draft.js" */

const keepChoices = { window: "Keep for a time", forever: "Keep until I drop them", none: "Do not keep" };

/** @param {Draft} draft */
export function backupChoices(draft) {
  const tableName = () => (draft.table ? splitTable(draft.action.table).name : "table");
  const backup = draft.view(() => [draft.action.backup, draft.unread], () => toggle({
    id: "backup", label: "Back up the table first", on: Boolean(draft.action.backup), disabled: draft.unread,
    text: ["A full copy beside the original, as ", h("code", `${tableName()}_backup_<run id>`), "."],
  }, (on) => draft.update({ backup: on || undefined, ...(on && { keep_removed: draft.action.keep_removed || undefined }) })));

  // A choice that was made for another table stays in view, although it has no effect on this one.
  const keep = draft.view(() => [draft.action.backup, draft.action.keep_removed, keeping(draft.action), draft.unread], () => {
    if (!draft.can.keeps_removed_rows && draft.action.keep_removed === undefined) return null;
    const choices = select("keep-removed", keepChoices, keeping(draft.action), (choice) =>
      draft.update({ keep_removed: { forever: true, none: false }[choice], undo_for: undefined }));
    choices.disabled = Boolean(draft.action.backup) || draft.unread;
    return field("Removed rows", choices, !draft.can.keeps_removed_rows ? draft.table && hint("This matters only on PostgreSQL.")
      : draft.action.backup ? hint("Always kept with a backup.")
      : keeping(draft.action) !== "none" && hint(["They move to ", h("code", `${tableName()}_removed_<run id>`), "."]));
  });

  const time = textInput("undo-for", "", (text) => draft.update({ undo_for: text.trim() || undefined }));
  const timeField = field("Keep the undo for", draft.bind(time, () => draft.action.undo_for), hint("Such as 36h or 30d. 0 keeps nothing."));
  draft.watch(() => {
    time.placeholder = draft.can.keeps_removed_rows ? `${draft.can.retention_days}d` : "The table's retention";
    time.disabled = draft.unread;
    timeField.hidden = !draft.table || (draft.can.keeps_removed_rows && keeping(draft.action) !== "window" && !draft.action.undo_for && document.activeElement !== time);
  });

  return [backup, h("div.pair", keep, timeField), draft.view(() => [draft.action.undo_for, keeping(draft.action)], () => undoMeaning(draft))];
}

/** @param {Draft} draft */
function undoMeaning({ table, action }) {
  if (!table) return null;
  const { keeps_removed_rows, state_name, retention_days } = table.capabilities;
  const byDefault = `${retention_days} days`;
  if (keeps_removed_rows) {
    return {
      forever: notice("info", null, "Undo works until you drop the table of removed rows. onerow never drops it."),
      window: notice("info", null, `Undo works for ${action.undo_for ?? byDefault}. After that, a later run or a vacuum drops the removed rows.`),
      none: notice("warning", null, "PostgreSQL keeps no history, so a run cannot be undone."),
    }[keeping(action)];
  }
  if (hasNoUndoTime(action)) return notice("warning", null, "onerow keeps nothing for an undo, which ends as soon as the table lets its previous state go.");
  return notice("info", null, `Undo works without a backup. onerow's vacuum keeps the previous ${state_name} for ${
    action.undo_for ?? `the table's retention, by default ${byDefault}`}. Another engine's clean-up can end the undo sooner.`);
}
