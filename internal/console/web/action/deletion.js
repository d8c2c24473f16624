import { get, send } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, scheduleTitle } from "../lib/format.js";
import { ask, toast } from "../ui/dialog.js";
import { notice } from "../ui/states.js";

/** @import {RunInfo, ScheduleInfo} from "../lib/types.js" */

/**
 * Deletes an action or a schedule if the user agrees, and asks what becomes of its unfinished runs. Reports whether it did.
 * @param {"action"|"schedule"} what @param {string} path @param {string} version @param {string} text
 */
export async function deleteAfterAsking(what, path, version, text) {
  /** @type {RunInfo[]} */
  const runs = await get(`${path}/runs`);
  const them = runs.length === 1 ? "the run" : "the runs";
  const choices = runs.length ? [`Delete, and let ${them} go on`, `Delete, and cancel ${them}`] : ["Delete"];
  const choice = await ask(`Delete this ${what}?`, [
    h("p", text),
    runs.length > 0 && notice("warning", `${count(runs.length, "run")} of it ${runs.length === 1 ? "has" : "have"} not finished`, runs.map(state).join("\n")),
  ], ...choices.map((label, index) => ({ label, tone: index === choices.length - 1 ? "danger" : undefined })));
  if (choice < 0) return false;
  await send("DELETE", path, { version, runs: runs.map(({ run_id }) => run_id), cancel_runs: choice === 1 });
  toast(`The ${what} is deleted${choice === 1 ? `, and ${them} asked to stop` : ""}`);
  return true;
}

/** @param {ScheduleInfo} schedule */
export const deleteSchedule = (schedule) => deleteAfterAsking("schedule", `schedules/${encodeURIComponent(schedule.name)}`, schedule.version,
  `“${scheduleTitle(schedule)}” will not run by itself again.`);

/** @param {RunInfo} run */
function state({ run_id, table, status, progress }) {
  const doing = status === "interrupted" ? "is interrupted" : progress?.question ? "waits for your answer" : `is ${progress?.notice || progress?.doing || "running"}`;
  return `Run ${run_id}${table && ` on ${table}`} ${doing}.`;
}
