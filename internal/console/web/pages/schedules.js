import { deleteSchedule } from "../action/deletion.js";
import { workWords } from "../action/rule.js";
import { get, send, startRun } from "../lib/api.js";
import { address, h } from "../lib/dom.js";
import { count, scheduleTitle, title } from "../lib/format.js";
import { attempt, confirmed } from "../ui/dialog.js";
import { icon } from "../ui/icons.js";
import { dataTable, facts, pageHeader, ruleSummary, runLink, statusBadge, twoLines, when } from "../ui/parts.js";
import { empty, live } from "../ui/states.js";
import { stateBadge, timing } from "./schedule-state.js";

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
    cell({ name, action }) {
      const saved = actions.find(({ id, error }) => id === name && !error);
      return twoLines(saved ? h("a.strong", { href: address("actions", name) }, title(saved.action)) : h("span.strong", name), action?.table);
    },
  },
  { title: "Rule", cell: ({ action, pipeline }) => (pipeline ? `Pipeline of ${count(pipeline.steps.length, "step")}` : action && ruleSummary(action)) },
  { title: "Status", cell: stateBadge },
  { title: "When", cell: timing },
  {
    title: "Last run",
    cell: ({ recent_runs: [last], last_status }) => (last
      ? twoLines([runLink(last.run_id), " ", last_status && statusBadge(last_status)], when(last.at))
      : h("span.muted", "None yet")),
  },
  { title: "Controls", kind: "controls", cell: (schedule) => controls(schedule, refresh) },
]);

/** @param {ScheduleInfo} schedule @param {() => void} refresh */
function controls(schedule, refresh) {
  const { name, paused, version } = schedule;
  const path = `schedules/${encodeURIComponent(name)}`;
  const verb = paused ? "Resume" : "Pause";
  const remove = () => deleteSchedule(schedule).then(refresh);

  async function trigger() {
    const text = [h("p", `“${scheduleTitle(schedule)}” runs as it would at its time, with no further question.`), facts(workWords(schedule))];
    if (await confirmed("Run this schedule now?", text, "Run now", "primary")) await startRun(`${path}/trigger`, { version });
  }

  return h("div.buttons",
    h("button.button.small", { "aria-label": `Run now: ${name}`, onclick: attempt("The run did not start", trigger) }, icon("play"), "Run now"),
    h("button.button.small", {
      "aria-label": `${verb} ${name}`, onclick: attempt("The schedule was not changed", () => send("POST", `${path}/${verb.toLowerCase()}`, { version }).then(refresh)),
    }, verb),
    h("button.icon-button", { title: "Delete", "aria-label": `Delete ${name}`, onclick: attempt("The schedule was not deleted", remove) }, icon("trash")));
}
