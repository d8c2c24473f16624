import { get, send, startRun } from "../lib/api.js";
import { address, h } from "../lib/dom.js";
import { count, dateTime, title } from "../lib/format.js";
import { attempt, confirmed, toast } from "../ui/dialog.js";
import { icon } from "../ui/icons.js";
import { dataTable, pageHeader, runLink, statusBadge, twoLines, when } from "../ui/parts.js";
import { empty, live } from "../ui/states.js";

/** @import {SavedAction, ScheduleInfo, Visit} from "../lib/types.js" */

/** @param {Visit} visit */
export function schedulesPage({ signal }) {
  const list = live({
    what: "the schedules", signal, everyMs: () => 3000,
    /** @returns {Promise<[ScheduleInfo[], SavedAction[]]>} */
    load: () => Promise.all([get("schedules", signal), get("actions", signal)]),
    render: ([schedules, actions]) => h("section.panel", schedules.length
      ? scheduleTable(schedules, actions, () => list.refresh())
      : empty("schedules", "Nothing is scheduled", ["Schedule a saved action, or a pipeline with ", h("code", "onerow schedule create"), "."],
        h("a.button", { href: "#/actions" }, "Go to Actions"))),
  });
  return h("div.page", pageHeader("Schedules", "Runs never overlap, and those missed in a long outage are not made up."), list.element);
}

/** @param {ScheduleInfo[]} schedules @param {SavedAction[]} actions @param {() => void} refresh */
const scheduleTable = (schedules, actions, refresh) => dataTable(schedules, ({ name }) => name, [
  {
    title: "Name",
    cell: ({ name, action, pipeline, notice }) => [
      twoLines(action && actions.some(({ id }) => id === name) ? h("a.strong", { href: address("actions", name) }, title(action)) : h("span.strong", name),
        pipeline ? `Pipeline of ${count(pipeline.steps.length, "step")}` : action?.table),
      notice && h("small.warning-text", notice),
    ],
  },
  { title: "Status", cell: ({ paused }) => statusBadge(paused ? "paused" : "active") },
  { title: "When", cell: ({ cron, time_zone }) => twoLines(h("span.mono", cron), time_zone) },
  { title: "Next run", cell: ({ next_times: [next], time_zone }) => (next ? twoLines(when(next), dateTime(next, time_zone)) : h("span.muted", "None")) },
  {
    title: "Last run",
    cell: ({ recent_runs: [last], last_status }) => (last
      ? twoLines([runLink(last.run_id), " ", last_status && statusBadge(last_status)], when(last.at))
      : h("span.muted", "None yet")),
  },
  { title: "Controls", kind: "controls", cell: (schedule) => controls(schedule, refresh) },
]);

/** @param {ScheduleInfo} schedule @param {() => void} refresh */
function controls({ name, paused }, refresh) {
  const path = `schedules/${encodeURIComponent(name)}`;
  const verb = paused ? "Resume" : "Pause";

  async function trigger() {
    const text = "It runs as it would at its time, with no further question. On PostgreSQL it can be undone only if it keeps the removed rows.";
    if (await confirmed("Run this schedule now?", text, "Run now", "primary")) await startRun(`${path}/trigger`);
  }

  async function remove() {
    if (!await confirmed("Delete this schedule?", `“${name}” will not fire again. A run that it has started goes on.`, "Delete")) return;
    await send("DELETE", path);
    toast("Schedule deleted");
    refresh();
  }

  return h("div.buttons",
    h("button.button.small", { "aria-label": `Run now: ${name}`, onclick: attempt("The run did not start", trigger) }, icon("play"), "Run now"),
    h("button.button.small", {
      "aria-label": `${verb} ${name}`, onclick: attempt("The schedule was not changed", () => send("POST", `${path}/${verb.toLowerCase()}`).then(refresh)),
    }, verb),
    h("button.icon-button", { title: "Delete", "aria-label": `Delete ${name}`, onclick: attempt("The schedule was not deleted", remove) }, icon("trash")));
}
