// The page on which an action is set up, scanned, saved and run.

import { get } from "../lib/api.js";
import { address, fill, h } from "../lib/dom.js";
import { attempt, toast } from "../ui/dialog.js";
import { segmented } from "../ui/fields.js";
import { icon } from "../ui/icons.js";
import { backTo, pageHeader } from "../ui/parts.js";
import { failure, loading } from "../ui/states.js";
import { jsonEditor } from "./advanced.js";
import { backupChoices } from "./backup.js";
import { runAction } from "./consent.js";
import { Draft } from "./draft.js";
import { actionForm } from "./form.js";
import { deleteAction, saveAction } from "./saved.js";
import { isReversible } from "./scan-card.js";
import { scanner } from "./scan.js";
import { openScheduleDialog } from "./schedule-dialog.js";

/** @import {RunReport, SavedAction, Visit} from "../lib/types.js" */

/** The id is a saved action's, or "new", which may start from a table or from a run's action. @param {Visit} visit */
export function editorPage({ id, query, signal }) {
  const content = h("div.stack", loading("Loading the action…"));
  (async () => {
    const draft = new Draft();
    const [table, runId] = [query.get("table"), query.get("run")];
    /** @type {SavedAction|undefined} */
    const saved = id === "new" ? undefined : await get(`actions/${encodeURIComponent(id)}`, signal);
    /** @type {RunReport|undefined} */
    const run = runId ? await get(`runs/${encodeURIComponent(runId)}`, signal) : undefined;
    const action = saved?.action ?? run?.action;
    if (action) draft.replace(action);
    else if (table) draft.chooseTable(table);
    fill(content, editor(draft, saved, signal));
  })().catch((cause) => fill(content, failure("Could not load the action", cause)));
  return h("div.page", backTo("actions"), content);
}

/** @param {Draft} draft @param {SavedAction|undefined} saved @param {AbortSignal} signal */
function editor(draft, saved, signal) {
  const scans = scanner(draft, signal);
  let savedText = saved && JSON.stringify(draft.action);
  const unsaved = () => draft.unread || JSON.stringify(draft.action) !== savedText;

  /** @param {SavedAction} stored */
  function adopt(stored) {
    saved = stored;
    savedText = JSON.stringify(stored.action);
    if (!signal.aborted) history.replaceState(null, "", address("actions", stored.id));
    draft.replace(stored.action);
  }

  async function save() {
    const stored = await saveAction(saved?.id, draft.action);
    if (stored) {
      adopt(stored);
      toast("Action saved");
    }
    return stored;
  }

  async function schedule() {
    const stored = unsaved() ? await save() : saved;
    if (stored) await openScheduleDialog(stored, adopt);
  }

  function run() {
    // The card has promised an undo, which must hold even if the share to remove has changed since.
    const scan = scans.result();
    const promised = scan && draft.isPostgres && isReversible(scan, draft);
    return runAction(promised ? { ...draft.action, keep_removed: true } : draft.action);
  }

  async function remove() {
    if (saved && await deleteAction(saved)) location.hash = "#/actions";
  }

  const header = draft.view(() => [saved?.id, unsaved(), draft.missing], () => {
    const disabled = Boolean(draft.missing);
    return pageHeader(saved ? "Edit action" : "New action",
      saved ? (unsaved() ? "There are changes that are not saved." : "All changes are saved.") : "Leave one row for each key. Scan first to see what would go.",
      saved && h("button.button", { id: "delete", onclick: attempt("The action was not deleted", remove) }, icon("trash"), "Delete"),
      h("button.button", { id: "schedule", disabled, onclick: attempt("The action cannot be scheduled", schedule) }, icon("schedules"), "Schedule"),
      h("button.button", { id: "save", disabled, onclick: attempt("The action was not saved", save) }, "Save"),
      h("button.button.primary", { id: "run", disabled, onclick: attempt("The run did not start", run) }, icon("play"), "Run"));
  });

  return [header, h("div.two-panels",
    configuration(draft, signal),
    h("section.panel", { "aria-label": "Backup and scan" }, h("header", h("h2", "Backup & scan")),
      h("div.body.form", backupChoices(draft), h("hr"), scans.element)))];
}

/** The left panel, as a form or as JSON. @param {Draft} draft @param {AbortSignal} signal */
function configuration(draft, signal) {
  const form = actionForm(draft, signal);
  const json = jsonEditor(draft, signal);
  const tabs = h("div");

  /** @param {string} wanted */
  async function show(wanted) {
    // The form cannot show JSON that is not an action, and must not drop it unasked.
    const view = wanted === "form" && await json.settle() ? "form" : "json";
    if (wanted === "json") json.check();
    form.hidden = view !== "form";
    json.element.hidden = view !== "json";
    fill(tabs, segmented("view", "Edit as", { form: "Form", json: "Advanced" }, view, show));
  }

  show("form");
  return h("section.panel", { "aria-label": "Table configuration" }, h("header", h("h2", "Table configuration"), tabs), form, json.element);
}
