// The page on which an action is set up, scanned, saved and run.

import { get, isFailure } from "../lib/api.js";
import { address, fill, h, patch, reloadPage } from "../lib/dom.js";
import { inConsoleWords } from "../lib/messages.js";
import { connectHelp } from "../pages/connect.js";
import { attempt, confirmed, toast } from "../ui/dialog.js";
import { segmented } from "../ui/fields.js";
import { icon } from "../ui/icons.js";
import { backTo, pageHeader, runLink } from "../ui/parts.js";
import { failure, loading, notice } from "../ui/states.js";
import { jsonEditor } from "./advanced.js";
import { backupChoices } from "./backup.js";
import { runAction } from "./consent.js";
import { Draft } from "./draft.js";
import { actionForm } from "./form.js";
import { keepDraft, keptDraft } from "./kept-draft.js";
import { changedFields, changesBetween, differences, differenceTable, drift, ruleWords, withEdits, workWords } from "./rule.js";
import { deleteAction, driftNotice, loadAction, saveAction } from "./saved.js";
import { scanner } from "./scan.js";
import { openScheduleDialog } from "./schedule-dialog.js";

/** @import {Child} from "../lib/dom.js" */
/** @import {Action, RunReport, SavedAction, Visit} from "../lib/types.js" */

/**
 * The id is a saved action's, or "new", which may start from a table or from a run's action. A run that was
 * refused is shown with its reason.
 * @param {Visit} visit
 */
export function editorPage({ id, query, signal }) {
  const content = h("div.stack", loading("Loading the action…"));
  (async () => {
    const runId = query.get("run");
    const saved = id === "new" ? undefined : await loadAction(id, signal);
    /** @type {RunReport|undefined} */
    const run = runId ? await get(`runs/${encodeURIComponent(runId)}`, signal) : undefined;
    const refusal = run?.status === "refused" && notice("warning", ["Run ", runLink(run.run_id), " was refused"], inConsoleWords(run.error ?? ""));
    fill(content, editor(saved, run?.action ?? { table: "" }, query, refusal, signal));
  })().catch((cause) => fill(content, failure("Could not load the action", cause)));
  return h("div.page", backTo("actions"), content);
}

/** @param {SavedAction|undefined} saved @param {Action} template What a new action starts as. @param {URLSearchParams} query @param {Child} refusal @param {AbortSignal} signal */
function editor(saved, template, query, refusal, signal) {
  const draft = new Draft();
  const [header, news, driftWarning] = [h("div"), h("div.stack", refusal), h("div.stack")];
  const base = () => saved?.action ?? template;
  const draftKey = () => saved?.id ?? `new?${query}`;
  const edited = () => Object.keys(draft.typed).length > 0 || changedFields(base(), draft.action).length > 0;

  /** Takes an action as it is now stored, and keeps the edits made since `since`. @param {SavedAction} stored @param {Action} since */
  function adopt(stored, since) {
    keepDraft(draftKey());
    saved = stored;
    if (!signal.aborted) history.replaceState(null, "", address("actions", stored.id));
    fill(news);
    draft.rebase(withEdits(stored.action, since, draft.action));
  }

  const discardButton = () => h("button.button.small", {
    onclick() {
      keepDraft(draftKey());
      reloadPage();
    },
  }, saved ? "Discard my changes" : "Start over");

  /** @param {string} heading @param {Pick<SavedAction, "action"|"schedule">} before @param {SavedAction} latest */
  const changedElsewhere = (heading, before, latest) => notice("danger", heading,
    ["The form now has those changes, with yours on top. Check it before you save.", differenceTable(changesBetween(before, latest), "Before", "Now")], discardButton());

  function start() {
    const [kept, table] = [keptDraft(draftKey()), query.get("table")];
    draft.typed = kept?.typed ?? {};
    draft.rebase(kept ? withEdits(base(), kept.base, kept.action) : base());
    if (!kept) {
      if (table) draft.chooseTable(table);
    } else if (saved && changedFields(kept.base, saved.action).length) {
      news.append(changedElsewhere("The action was changed elsewhere after you left it", { ...saved, action: kept.base }, saved));
    } else {
      news.append(notice("info", null, "These are the changes that you left here without saving.", discardButton()));
    }
  }

  async function save() {
    const [over, sent] = [saved, draft.action];
    if (over?.schedule && drift(over).length && !await confirmed("Replace the schedule's rule?",
      [h("p", "The schedule runs another rule than the saved one. After this, it runs the one in the form."),
        differenceTable(differences(workWords(over.schedule), ruleWords(sent)), "Now", "After saving")], "Save, and replace it")) return;
    try {
      const stored = await saveAction(over, sent);
      if (!stored) return;
      adopt(stored, sent);
      toast("Action saved");
    } catch (cause) {
      if (!over || !isFailure(cause, "Changed")) throw cause;
      const latest = await loadAction(over.id);
      adopt(latest, over.action);
      fill(news, changedElsewhere("Nothing was saved: the action was changed elsewhere", over, latest));
    }
  }

  async function schedule() {
    openScheduleDialog(saved, draft.action, (stored) => adopt(stored, draft.action), reloadPage);
  }

  async function remove() {
    if (!saved || !await deleteAction(saved)) return;
    keepDraft(draftKey());
    location.hash = "#/actions";
  }

  function status() {
    if (!saved) return "Leave one row for each key. Scan first to see what would go.";
    if (!edited()) return "All changes are saved.";
    return `There are changes that are not saved.${saved.schedule ? " Saving them changes what its schedule runs." : ""}`;
  }

  function showHeader() {
    const disabled = Boolean(draft.missing);
    const readOnly = Boolean(draft.table?.read_only);
    const obstacle = draft.obstacle || (readOnly && `This table's connection is read-only, so it can only be scanned. ${saved ? status() : ""}`);
    // Unlike fill, patch keeps the buttons, and with them the focus and a click that has begun.
    patch(header, pageHeader(saved ? "Edit action" : "New action", obstacle ? h("span.warning-text", obstacle) : status(),
      h("button.button", { id: "delete", hidden: !saved, onclick: attempt("The action was not deleted", remove) }, icon("trash"), "Delete"),
      h("button.button", { id: "schedule", disabled: disabled || readOnly, onclick: attempt("The action cannot be scheduled", schedule) }, icon("schedules"), "Schedule"),
      h("button.button", { id: "save", disabled, onclick: attempt("The action was not saved", save) }, "Save"),
      h("button.button.primary", {
        id: "run", disabled: disabled || readOnly, onclick: attempt("The run did not start", () => runAction(draft.action, saved?.id)),
      }, icon("play"), "Run")));
    patch(driftWarning, saved && driftNotice(saved, (stored) => adopt(stored, base())));
  }

  start();
  draft.watch(showHeader);
  draft.watch(() => signal.aborted || keepDraft(draftKey(), edited() ? { base: base(), action: draft.action, typed: draft.typed } : undefined));
  return [header, !saved && connectHelp(signal), news, driftWarning, h("div.two-panels",
    configuration(draft, signal),
    h("section.panel", { "aria-label": "Backup and scan" }, h("header", h("h2", "Backup & scan")),
      h("div.body.form", backupChoices(draft), h("hr"), scanner(draft, signal))))];
}

/** The left panel, as a form or as JSON. @param {Draft} draft @param {AbortSignal} signal */
function configuration(draft, signal) {
  const form = actionForm(draft, signal);
  const json = jsonEditor(draft, signal);
  const tabs = h("div");

  /** @param {string} wanted */
  async function show(wanted) {
    // Neither view can show the other's unfinished text, and must not drop it unasked.
    const view = (wanted === "form" ? await json.flush() : draft.unfinished) ? "form" : "json";
    if (view === "json") json.check();
    form.hidden = view !== "form";
    json.element.hidden = view !== "json";
    fill(tabs, segmented("view", "Edit as", { form: "Form", json: "Advanced" }, view, show));
  }

  show("form");
  return h("section.panel", { "aria-label": "Table configuration" }, h("header", h("h2", "Table configuration"), tabs), form, json.element);
}
