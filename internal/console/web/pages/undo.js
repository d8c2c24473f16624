import { get, send, startRun } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, relative, scheduleTitle } from "../lib/format.js";
import { ask, toast } from "../ui/dialog.js";
import { notice } from "../ui/states.js";

/** @import {ScheduleInfo} from "../lib/types.js" */

/**
 * Starts an undo if the user agrees, and offers to pause the schedules that would remove the rows again.
 * @param {string} question @param {string} text @param {string} table @param {{run_id: string, force?: boolean}} request
 */
export async function undoAfterAsking(question, text, table, request) {
  /** @type {ScheduleInfo[]} */
  const schedules = await get(`table/schedules?${new URLSearchParams({ name: table })}`);
  const tone = request.force ? "danger" : "primary";
  const choices = schedules.length
    ? [{ label: "Undo only" }, { label: `Pause the schedule${schedules.length > 1 ? "s" : ""}, and undo`, tone }]
    : [{ label: "Put the rows back", tone }];
  const choice = await ask(question, [h("p", text),
    schedules.length > 0 && notice("warning", "A schedule would remove these rows again", schedules.map(nextRun).join("\n"))], ...choices);
  if (choice < 0) return;
  if (choice === 1) {
    for (const { name } of schedules) await send("POST", `schedules/${encodeURIComponent(name)}/pause`);
    toast(`Paused ${count(schedules.length, "schedule")}. Resume on the Schedules page.`);
  }
  await startRun("undo", request);
}

/** @param {ScheduleInfo} schedule */
function nextRun(schedule) {
  const { next_times: [next], last_status, recent_runs: [last] } = schedule;
  return `“${scheduleTitle(schedule)}” deduplicates this table${next ? `, next ${relative(next)}` : ""}.${
    last_status === "running" || last_status === "interrupted" ? ` Its run ${last.run_id} has not finished, and a pause does not stop that.` : ""}`;
}
