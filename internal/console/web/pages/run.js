import { ruleWords } from "../action/rule.js";
import { noRowMatches } from "../action/scan-card.js";
import { get, send } from "../lib/api.js";
import { address, h } from "../lib/dom.js";
import { bytes, count, dateTime, number, splitTable, title, took } from "../lib/format.js";
import { inConsoleWords } from "../lib/messages.js";
import { attempt, confirmed, toast } from "../ui/dialog.js";
import { icon } from "../ui/icons.js";
import { backTo, facts, pageHeader, panel, runLink, statusBadge, tiles } from "../ui/parts.js";
import { live, notice } from "../ui/states.js";
import { runLog, shownStatus, stepList } from "./run-steps.js";
import { startedBy } from "./runs.js";
import { undoAfterAsking } from "./undo.js";

/** @import {Result, RunReport, Visit} from "../lib/types.js" */
/** @typedef {(verb: string, body?: boolean) => Promise<void>} Tell Sends the run a request, and shows what came of it. */

/** @param {Visit} visit */
export function runPage({ id, signal }) {
  const path = `runs/${encodeURIComponent(id)}`;
  /** @type {Tell} */
  const tell = async (verb, body) => {
    await send("POST", `${path}/${verb}`, body);
    await view.refresh();
  };
  const view = live({
    what: "the run", signal,
    /** @returns {Promise<RunReport>} */
    load: () => get(path, signal),
    everyMs: (run) => (run.ended_at ? Infinity : 500),
    render: (run) => [
      pageHeader([runTitle(run), statusBadge(shownStatus(run))], ["Run ", h("span.mono", run.run_id)], controls(run, tell)),
      h("div.stack", { "aria-live": "polite" }, attention(run, tell),
        run.undone_by && notice("info", null, ["This run was undone by run ", runLink(run.undone_by), "."]),
        run.action?.where && run.result?.rows_before === 0 && noRowMatches(run.action.where),
        run.result && outcome(run.result)),
      h("div.two-panels", panel("Steps", stepList(run)), panel("Details", details(run))),
      h("section.panel", h("header", h("h2", "Log")), runLog(run)),
    ],
  });
  return h("div.page", backTo("runs"), view.element);
}

/** @param {RunReport} run */
function runTitle({ workflow, action, pipeline, table }) {
  if (action?.table) return title(action);
  return pipeline?.name ?? (table ? `${workflow} - ${splitTable(table).name}` : workflow);
}

/** @param {RunReport} run @param {Tell} tell */
function controls({ run_id, action, status, ended_at, result, table, undone_by }, tell) {
  async function cancel() {
    const text = `It ends with ${table || "its table"} unchanged, unless its commit has already been sent. The run then says which.`;
    if (!await confirmed("Stop this run?", text, "Stop the run")) return;
    await tell("cancel");
    toast("Asked the run to stop");
  }

  async function undo() {
    const text = `This puts the ${count(result?.rows_removed ?? 0, "removed row")} back into ${table}. What was written since stays.`;
    await undoAfterAsking("Undo this run?", text, table, { run_id });
  }

  return [
    action && h("a.button", { href: address("actions", "new", { run: run_id }) }, "Open as action"),
    !ended_at && h("button.button", { "data-key": "cancel", onclick: attempt("The run was not cancelled", cancel) }, "Cancel run"),
    status === "interrupted" && h("button.button.primary", { "data-key": "resume", onclick: attempt("The run was not resumed", () => tell("resume")) }, "Resume"),
    result?.outcome === "removed" && result.reversible && !undone_by &&
      h("button.button", { "data-key": "undo", onclick: attempt("The undo did not start", undo) }, icon("undo"), "Undo"),
  ];
}

/** What the run needs from its user, or why it ended badly. @param {RunReport} run @param {Tell} tell */
function attention(run, tell) {
  const { run_id, workflow, table, progress, error, action, source, undo, steps } = run;
  const status = shownStatus(run);
  /** @param {boolean} yes */
  const answer = (yes) => attempt("The answer was not sent", () => tell("answer", yes));

  async function force() {
    const text = `Rows come back into ${table} even where their key has since been erased, such as for a person who asked to be forgotten.`;
    if (undo) await undoAfterAsking("Undo anyway?", text, table, { ...undo, force: true });
  }

  if (status === "interrupted") {
    return notice("warning", "This run was interrupted", "The process that ran it has ended. Resume finishes it, and Cancel ends it and says whether the table changed.");
  }
  if (progress?.question) {
    return notice("warning", "The run waits for your answer", progress.question,
      h("button.button.small.danger", { onclick: answer(true) }, "Remove them"), h("button.button.small", { onclick: answer(false) }, "Keep them"));
  }
  if (progress?.notice && steps.every((step) => step.status !== "running")) return notice("info", null, inConsoleWords(`The run is ${progress.notice}.`));
  if (!error) return null;
  if (status !== "refused") return notice(status === "failed" ? "danger" : "info", null, inConsoleWords(error));
  return notice("warning", null, inConsoleWords(error),
    action && h("a.button.small", { href: address("actions", source?.id ?? "new", { run: run_id }) }, "Fix it in the editor"),
    workflow === "Vacuum" && h("a.button.small", { href: address("tables", table) }, "Go to the table"),
    undo && error.includes("--force") && h("button.button.small", { onclick: attempt("The undo did not start", force) }, "Undo anyway"));
}

/** @param {Result} result */
function outcome(result) {
  /** @type {Record<string, () => Record<string, string>>} */
  const figures = {
    removed: () => ({
      "Rows removed": number(result.rows_removed), "Keys with duplicates": number(result.duplicate_keys),
      ...(result.keys_deleted ? { "Keys deleted": number(result.keys_deleted) } : {}),
      "Rows before": number(result.rows_before), "Rows after": number(result.rows_after),
    }),
    optimized: () => ({
      "Files before": number(result.files_before), "Files after": number(result.files_after),
      "Size before": bytes(result.bytes_before), "Size after": bytes(result.bytes_after),
    }),
    vacuumed: () => ({
      ...(result.tables_dropped
        ? { "Tables dropped": number(result.tables_dropped.length) }
        : { "Files deleted": number(result.files_deleted), "Snapshots expired": number(result.snapshots_expired) }),
      "Space freed": bytes(result.bytes_deleted),
    }),
  };
  const shown = figures[result.outcome ?? ""]?.();
  return panel("Summary", shown && tiles(shown), h("p.summary", inConsoleWords(result.summary ?? "")),
    result.warnings?.map(({ message }) => notice("warning", null, inConsoleWords(message))));
}

/** @param {RunReport} run */
function details(run) {
  const { table, action, undo, result, started_at, ended_at } = run;
  /** @param {string} [name] */
  const link = (name) => name && h("a", { href: address("tables", name) }, name);
  return facts({
    ...(action && ruleWords({ ...action, keys: result?.keys ?? action.keys })),
    "Table": link(table),
    "Undoes": undo && runLink(undo.run_id),
    "Backup table": link(result?.backup_table),
    "Rows kept in": link(result?.removed_table),
    "Started by": startedBy(run),
    "Started": dateTime(started_at),
    "Took": took(started_at, ended_at),
  });
}
