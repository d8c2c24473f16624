import { h } from "../lib/dom.js";
import { compact, count, keyRule, number, percent, span, survivorRule } from "../lib/format.js";
import { inConsoleWords } from "../lib/messages.js";
import { columnChart } from "../ui/charts.js";
import { icon } from "../ui/icons.js";
import { badge, tiles } from "../ui/parts.js";
import { notice } from "../ui/states.js";
import { hasNoUndoTime, keeping } from "./rule.js";
import { sampleRows } from "./samples.js";

/** @import {Action, ScanResult, Warning} from "../lib/types.js" */
/** @import {Draft} from "./draft.js" */

const sampledKeys = 3;

/** @param {ScanResult} scan @param {Action} scanned @param {Draft} draft @param {(samples: number) => void} rescan */
export function scanCard(scan, scanned, draft, rescan) {
  const action = { ...draft.action, keys: scan.keys };
  const filter = action.where && [" where ", h("code", action.where)];
  /** @param {Partial<Action>} fields */
  const resolve = (fields) => {
    draft.update(fields);
    rescan(0);
  };
  // The form warns of a key that differs, right under it.
  const warnings = scan.warnings.filter(({ code }) => code !== "key_differs_from_identifier")
    .map((warning) => (warning.refuses ? guard(warning, scan, action, resolve) : caution(warning)));

  if (scan.rows === 0 && action.where) return h("article.card", { id: "scan-card" }, noRowMatches(action.where), warnings);
  if (scan.rows_to_remove === 0) {
    return h("article.card", { id: "scan-card" }, h("div.verdict", h("div.verdict-icon", icon("check")),
      h("div", h("h3", "Nothing to remove"), h("p", `No duplicates among ${count(scan.rows, "row")}`, filter, ", by ", h("b", keyRule(action)), "."))), warnings);
  }
  return h("article.card", { id: "scan-card" },
    h("div.headline",
      h("h3", h("span.figure", number(scan.rows_to_remove)), ` ${scan.rows_to_remove === 1 ? "row" : "rows"} to remove`),
      wayBack(scan, scanned, draft)),
    h("p.rule", `${percent(scan.rows_to_remove, scan.rows)} of ${count(scan.rows, "row")}`, filter, ", compared by ",
      h("b", keyRule(action)), ". Of each key's rows, ", h("b", survivorRule(action)), " stays.",
      action.delete_when && [" If it has ", h("code", action.delete_when), ", all of the key's rows go."]),
    warnings,
    tiles({
      "Keys with more than one row": number(scan.duplicate_keys),
      ...(scan.keys_deleted ? { "Keys to delete": number(scan.keys_deleted) } : {}),
      "Most copies": number(scan.max_copies),
      "Rows after": number(scan.rows - scan.rows_to_remove),
    }),
    columnChart("Keys, by their number of copies", (scan.copies ?? []).map(({ from, to, keys }) =>
      ({ label: to > from ? `${compact(from)}–${compact(to)}` : String(from), value: keys }))),
    h("p.hint", "A run scans again, so it also removes the duplicates that arrive until then."),
    scan.samples
      ? sampleRows(scan.samples, scan.keys)
      : h("div.toggle", h("p.hint", "Sample rows take another scan, and their values stay in Temporal's history."),
        h("button.button.small", { onclick: () => rescan(sampledKeys) }, "Show sample rows")));
}

/** @param {string} where */
export const noRowMatches = (where) =>
  notice("warning", "No row matches the filter", ["No row has ", h("code", where), ", so nothing was compared. The table may still have duplicates."]);

/** The choices that decide a run's undo, which change none of a scan's counts. @param {Action} action */
export const undoChoices = (action) => JSON.stringify([keeping(action), action.undo_for]);

/** @param {ScanResult} scan @param {Action} scanned The action as it was then. @param {Draft} draft */
function wayBack(scan, scanned, { action, can }) {
  const asScanned = undoChoices(scanned) === undoChoices(action);
  if (asScanned ? !scan.reversible : can.keeps_removed_rows && keeping(action) === "none") return badge("Permanent: no undo", "danger");
  if (can.keeps_removed_rows && keeping(action) === "forever") return badge("Removed rows kept until you drop them", "good");
  if (hasNoUndoTime(action)) return badge("Nothing kept for an undo", "danger");
  const time = action.undo_for ?? (!scanned.undo_for && scan.kept_for_seconds ? span(scan.kept_for_seconds) : "an undo");
  return badge(`${can.keeps_removed_rows ? "Removed rows" : "Snapshot"} kept for ${time}`, "good");
}

/** @param {Warning} warning */
const caution = ({ code, message }) => notice(code === "references" ? "info" : "warning", null, inConsoleWords(message));

/** A guard, with the choices that resolve it. @param {Warning} warning @param {ScanResult} scan @param {Action} action @param {(fields: Partial<Action>) => void} resolve */
function guard({ code, message }, scan, action, resolve) {
  /** @type {Record<string, Partial<Action>>} */
  const choices = {};
  if (code === "null_keys") {
    choices["Remove them: such keys match"] = { null_keys: "equal" };
    choices["Keep them"] = { null_keys: "distinct" };
  } else if (code === "max_removed_fraction") {
    const allowed = Math.ceil((100 * scan.rows_to_remove) / scan.rows);
    choices[`Allow up to ${allowed}%`] = { max_removed_fraction: allowed / 100 };
  } else if (code === "references" && message.includes("--references merge")) {
    choices["Merge the rows that collide"] = { references: "merge" };
  } else if (code === "references" && !action.references?.match(/repoint|merge/)) {
    choices["Repoint them to the rows that stay"] = { references: "repoint" };
  } else if (message.includes("--keep-removed=false") && !action.backup) {
    choices["Do not keep the removed rows"] = { keep_removed: false, undo_for: undefined };
  }
  const buttons = Object.entries(choices).map(([label, fields]) => h("button.button.small", { onclick: () => resolve(fields) }, label));
  return notice("danger", "A run would be refused", inConsoleWords(message), ...buttons);
}
