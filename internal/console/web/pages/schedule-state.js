// Whether a schedule is doing its job, for the lists that show one.

import { h } from "../lib/dom.js";
import { badge, runLink, twoLines, when } from "../ui/parts.js";

/** @import {Child} from "../lib/dom.js" */
/** @import {ScheduleInfo} from "../lib/types.js" */

/** @param {ScheduleInfo} schedule @returns {{label: string, tone?: string, cause?: Child, fires: boolean}} */
export function scheduleState({ paused, notice, last_status, recent_runs: [last] }) {
  /** @param {string} text */
  const lastRun = (text) => ["Run ", runLink(last.run_id), text];
  if (paused) return { label: "Paused", cause: notice, fires: false };
  if (notice) return { label: "Not running", tone: "warning", cause: notice, fires: false };
  switch (last_status) {
    case "interrupted": return { label: "Blocked", tone: "warning", cause: lastRun(" is interrupted. Resume or cancel it."), fires: false };
    case "running": return { label: "Busy", tone: "info", cause: lastRun(" has not finished. Triggers are skipped until it has."), fires: true };
    case "refused": return { label: "Refused", tone: "warning", cause: lastRun(" was refused."), fires: true };
    case "failed": return { label: "Failing", tone: "danger", cause: lastRun(" failed."), fires: true };
    default: return { label: "Active", tone: "good", fires: true };
  }
}

/** A schedule that will not fire shows no next time. @param {ScheduleInfo} schedule */
export function timing(schedule) {
  const next = scheduleState(schedule).fires && schedule.next_times[0];
  return twoLines([h("span.mono", schedule.cron), " ", h("small", schedule.time_zone)], next && ["Next ", when(next)]);
}

/** @param {ScheduleInfo} schedule */
export function stateBadge(schedule) {
  const { label, tone, cause } = scheduleState(schedule);
  return h("div.state", badge(label, tone), cause && h("small", cause));
}
