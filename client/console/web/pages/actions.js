import { runAction } from "../action/consent.js";
import { deleteAction } from "../action/saved.js";
import { openScheduleDialog } from "../action/schedule-dialog.js";
import { get } from "../lib/api.js";
import { address, h } from "../lib/dom.js";
import { keyRule, survivorRule, title } from "../lib/format.js";
import { attempt } from "../ui/dialog.js";
import { icon } from "../ui/icons.js";
import { dataTable, pageHeader, tableLink, twoLines, when } from "../ui/parts.js";
import { empty, live, notice } from "../ui/states.js";

/** @import {SavedAction, ScheduleInfo, Visit} from "../lib/types.js" */

/** @param {Visit} visit */
export function actionsPage({ signal }) {
  const newAction = () => h("a.button.primary", { href: "#/actions/new" }, icon("plus"), "New action");
  const list = live({
    what: "the actions", signal, everyMs: () => 5000,
    /** @returns {Promise<[SavedAction[], ScheduleInfo[]]>} */
    load: () => Promise.all([get("actions", signal), get("schedules", signal)]),
    render([actions, schedules]) {
      const usable = actions.filter(({ error }) => !error);
      return [
        actions.map(({ error }) => error && notice("warning", "A saved action cannot be used", error)),
        h("section.panel", usable.length
          ? actionTable(usable, schedules, () => list.refresh())
          : empty("actions", "No saved actions yet", "An action says which table to deduplicate, by which key, and which row stays. Scan it first, then run it or put it on a schedule.", newAction())),
      ];
    },
  });
  return h("div.page", pageHeader("Actions", "Saved deduplications, to run now or on a schedule.", newAction()), list.element);
}

/** @param {SavedAction[]} actions @param {ScheduleInfo[]} schedules @param {() => void} refresh */
const actionTable = (actions, schedules, refresh) => dataTable(actions, ({ id }) => id, [
  { title: "Name", cell: ({ id, action }) => h("a.strong", { href: address("actions", id) }, title(action)) },
  { title: "Table", cell: ({ action }) => tableLink(action.table) },
  { title: "Rule", cell: ({ action }) => twoLines(`By ${keyRule(action)}`, `Keeps ${survivorRule(action)}`) },
  { title: "Schedule", cell: ({ id }) => timing(schedules.find(({ name }) => name === id)) },
  {
    title: "Controls", kind: "controls",
    cell: (saved) => h("div.buttons",
      h("button.button.small", { "aria-label": `Run ${title(saved.action)}`, onclick: attempt("The run did not start", () => runAction(saved.action)) }, icon("play"), "Run"),
      h("button.icon-button", {
        title: "Schedule", "aria-label": `Schedule ${title(saved.action)}`, onclick: attempt("The action cannot be scheduled", () => openScheduleDialog(saved, refresh)),
      }, icon("schedules")),
      h("button.icon-button", {
        title: "Delete", "aria-label": `Delete ${title(saved.action)}`, onclick: attempt("The action was not deleted", () => deleteAction(saved).then(refresh)),
      }, icon("trash"))),
  },
]);

/** @param {ScheduleInfo|undefined} schedule */
function timing(schedule) {
  if (!schedule) return h("span.muted", "On demand");
  const next = schedule.next_times[0];
  return twoLines(h("span.mono", schedule.cron), next ? ["Next ", when(next)] : "Paused");
}
