import { h } from "../lib/dom.js";
import { splitTable } from "../lib/format.js";
import { toggle } from "../ui/fields.js";
import { notice } from "../ui/states.js";

/** @import {Draft} from "./draft.js" */

/** The backup switch, and what undo means on the table's engine. @param {Draft} draft */
export const backupChoices = (draft) => draft.view(() => [draft.action.backup, draft.action.keep_removed, draft.unread], () => {
  const { table, backup = false, keep_removed } = draft.action;
  const name = draft.table ? splitTable(table).name : "table";
  return [
    toggle({
      id: "backup", label: "Back up the table first", on: backup, disabled: draft.unread,
      text: ["A full copy beside the original, as ", h("code", `${name}_backup_<run id>`), "."],
    }, (on) => draft.update({ backup: on || undefined, keep_removed: keep_removed || undefined })),
    draft.isPostgres && toggle({
      id: "keep-removed", label: "Keep the removed rows", on: backup || Boolean(keep_removed), disabled: backup || draft.unread,
      text: backup ? "Always on with a backup." : ["They move to ", h("code", `${name}_removed_<run id>`), "."],
    }, (on) => draft.update({ keep_removed: on || undefined })),
    undoMeaning(draft),
  ];
});

/** @param {Draft} draft */
function undoMeaning({ table, action }) {
  switch (table?.engine) {
    case "iceberg":
      return notice("info", null, "Undo works without a backup. Iceberg keeps the previous snapshot for the table's retention, by default 14 days.");
    case "delta":
      return notice("info", null, "Undo works without a backup. Delta Lake keeps the previous version for the table's retention, by default 7 days.");
    case "postgres":
      if (action.backup || action.keep_removed) return notice("info", null, "Undo works for as long as you keep the table of removed rows.");
      return notice("warning", null, `PostgreSQL keeps no history. With both switches off a run cannot be undone${
        action.keep_removed === false ? "" : ", unless it removes more than half of the rows"}.`);
    default:
      return null;
  }
}
