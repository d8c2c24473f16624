// A run's steps and its log, both told from its history.

import { h } from "../lib/dom.js";
import { clock, count, number, took } from "../lib/format.js";
import { inConsoleWords } from "../lib/messages.js";
import { icon } from "../ui/icons.js";
import { runLink } from "../ui/parts.js";
import { progressBar } from "../ui/states.js";

/** @import {RunInfo, RunReport, Step} from "../lib/types.js" */

/** @type {Record<string, string>} */
const titles = {
  Prepare: "Check the action",
  DescribeTable: "Read the table's definition",
  FindRun: "Find the run",
  AwaitTurn: "Wait for the table",
  Scan: "Scan for duplicates",
  RunStage: "Work distributed over the workers",
  Gather: "Add up the scan",
  WriteReport: "Write the report",
  ExpandPattern: "List the tables",
  RunOnTables: "Work on a batch of tables",
  Notify: "Notify the webhook",
  Backup: "Back up the table",
  VerifyBackup: "Verify the backup",
  Delete: "Remove the duplicates",
  Undo: "Put the rows back",
  PlanOptimize: "Choose the files to pack",
  CommitOptimize: "Pack and commit",
  Vacuum: "Delete what is not needed",
  Settle: "Check what was changed",
  Summarize: "Summarize and clean up",
};

/** @param {string} name */
export const stepTitle = (name) => (Object.hasOwn(titles, name) ? titles[name] : name);

/** A run that is cancelled after it has changed something ends in an error, which says what. @param {RunInfo} run */
export const shownStatus = ({ status, error }) => (error?.startsWith("The run was cancelled.") ? "cancelled" : status);

/** The steps, with repeated attempts merged, because a run retries a commit as a new step. @param {RunReport} run @returns {Step[]} */
function mergedSteps(run) {
  /** @type {Step[]} */
  const steps = [];
  for (const step of run.steps) {
    const last = steps.at(-1);
    if (last?.name !== step.name || last.status !== "failed") steps.push(step);
    else steps.splice(-1, 1, { ...step, started_at: last.started_at, attempts: (last.attempts ?? 1) + (step.attempts ?? 1), retried: step.retried ?? last.error });
  }
  return steps.map((step, index) => {
    if (step.status !== "failed") return step;
    if (shownStatus(run) === "cancelled") return { ...step, status: "cancelled", error: undefined };
    const awaitsRetry = !run.ended_at && index === steps.length - 1;
    return awaitsRetry ? { ...step, status: "running", ended_at: undefined, error: undefined, retried: step.error } : step;
  });
}

/** The steps that an unfinished run has yet to take, if all goes well. @param {RunReport} run */
function stepsAhead({ workflow, action, steps, ended_at }) {
  const plan = {
    Deduplicate: ["Prepare", "Scan", ...(action?.backup ? ["Backup", "VerifyBackup"] : []), "Delete", "Summarize"],
    Undo: ["FindRun", "DescribeTable", "Undo"],
    Optimize: ["DescribeTable", "PlanOptimize", "CommitOptimize", "Summarize"],
    Vacuum: ["DescribeTable", "Vacuum", "Summarize"],
  }[workflow] ?? [];
  const last = steps.findLast(({ name }) => plan.includes(name));
  return ended_at || steps.some(({ name }) => name === "Settle") ? [] : plan.slice(plan.indexOf(last?.name ?? "") + 1);
}

/** @param {RunReport} run */
export function stepList(run) {
  /** @param {Step} step */
  const mark = ({ status }) => (status === "running" ? run.status === "running" && h("span.spinner") : icon(status === "completed" ? "check" : "close"));
  return h("ol.steps",
    mergedSteps(run).map((step) => h("li", { class: step.status },
      h("span.mark", { role: "img", "aria-label": step.status }, mark(step)),
      h("div",
        h("div.step-head", h("span", isOwnRun(run, step) ? [step.name, " ", runLink(step.run_id ?? "")] : stepTitle(step.name)), h("small", took(step.started_at, step.ended_at))),
        step.status === "running" && run.status === "running" && run.progress ? progressBar(run.progress) : h("p.hint", finding(step)),
        (step.attempts ?? 1) > 1 && h("p.hint", `${step.attempts} attempts.`, !step.error && step.retried && ` The last failure: ${inConsoleWords(step.retried)}`)))),
    stepsAhead(run).map((name) => h("li.ahead", h("span.mark", { role: "img", "aria-label": "to come" }), h("div", stepTitle(name)))));
}

/** Whether a pipeline's step has a page of its own. @param {RunReport} run @param {Step} step */
const isOwnRun = (run, step) => run.workflow === "Pipeline" && step.run_id && ["Deduplicate", "Optimize", "Vacuum"].includes(step.name);

/** What a step that has ended found or did. @param {Step} step */
function finding({ name, result, error, status, run_id }) {
  if (!result) return error ? inConsoleWords(error) : (status === "cancelled" ? "Cancelled." : "");
  // A step of a pipeline may be a workflow of the user's, whose result may be anything.
  if (run_id) return typeof result.summary === "string" ? result.summary.split("\n")[0] : "";
  switch (name) {
    case "Scan":
    case "Gather": return result.rows ? `${number(result.rows_to_remove)} of ${count(result.rows, "row")} to remove.` : "";
    case "Backup": return `Copied ${count(result.rows, "row")}.`;
    case "VerifyBackup": return `Read ${count(Number(result), "row")} back.`;
    case "Delete": return `Removed ${count(result.rows_to_remove, "row")}${result.snapshot ? `, in snapshot ${result.snapshot}` : ""}.`;
    case "Undo": return `Put ${count(result.rows_restored, "row")} back.`;
    case "CommitOptimize": return `${count(result.files_before, "file")} before, ${number(result.files_after)} after.`;
    default: return "";
  }
}

/** @param {RunReport} run */
export function runLog(run) {
  const { workflow, run_id, table, started_at, ended_at, result, error } = run;
  const status = shownStatus(run);
  /** @type {{at: string, text: string, tone?: string}[]} */
  const entries = [{ at: started_at, text: `${workflow} ${run_id} started${table ? ` on ${table}` : ""}.` }];
  for (const step of mergedSteps(run)) {
    const { name, ended_at: at, attempts = 1, retried } = step;
    entries.push({ at: step.started_at, text: `${name} started.`, tone: "muted" });
    if (at && retried) entries.push({ at, text: `${name} took ${attempts} attempts. The last failure: ${retried}`, tone: "warning-text" });
    if (at) entries.push({ at, text: `${name} ${step.status} after ${took(step.started_at, at)}. ${finding(step)}`, tone: step.error && "danger-text" });
  }
  if (ended_at) entries.push({ at: ended_at, text: `Run ${status}. ${inConsoleWords(result?.summary ?? error ?? "")}`, tone: status === "failed" ? "danger-text" : undefined });
  return h("ol.log", { tabindex: "0", "aria-label": "Log" }, entries.map(({ at, text, tone }) => h("li", h("time", { datetime: at }, clock(at)), h("span", { class: tone || undefined }, text))));
}
