import { runAction } from "../action/consent.js";
import { drift } from "../action/rule.js";
import { deleteAction, driftNotice } from "../action/saved.js";
import { openScheduleDialog } from "../action/schedule-dialog.js";
import { get } from "../lib/api.js";
import { address, h } from "../lib/dom.js";
import { title } from "../lib/format.js";
import { attempt } from "../ui/dialog.js";
import { icon } from "../ui/icons.js";
import { dataTable, pageHeader, ruleSummary, tableLink } from "../ui/parts.js";
import { empty, live, notice } from "../ui/states.js";
import { connectHelp } from "./connect.js";
import { scheduleState, stateBadge, timing } from "./schedule-state.js";

/** @import {SavedAction, Visit} from "../lib/types.js" */

/** @param {Visit} visit */
export function actionsPage({ signal }) {
  const newAction = () => h("a.button.primary", { href: "#/actions/new" }, icon("plus"), "New action");
  const list = live({
    what: "the actions", signal, everyMs: () => 5000,
    /** @returns {Promise<SavedAction[]>} */
    load: () => get("actions", signal),
    render(actions) {
      const usable = actions.filter(({ error }) => !error);
      return [
        actions.map(({ error }) => error && notice("warning", "A saved action cannot be used", error)),
        h("div.stack", usable.map((saved) => driftNotice(saved, () => list.refresh()))),
        h("section.panel", usable.length
          ? actionTable(usable, () => list.refresh())
          : empty("actions", "No saved actions yet", "An action says which table to deduplicate, by which key, and which row stays. Scan it first, then run it or put it on a schedule.", newAction())),
      ];
    },
  });
  return h("div.page", pageHeader("Actions", "Saved deduplications, to run now or on a schedule.", newAction()), connectHelp(signal), list.element);
}

/** @param {SavedAction[]} actions @param {() => void} refresh */
const actionTable = (actions, refresh) => dataTable(actions, ({ id }) => id, [
  { title: "Name", cell: ({ id, action }) => h("a.strong", { href: address("actions", id) }, title(action)) },
  { title: "Table", cell: ({ action }) => tableLink(action.table) },
  { title: "Rule", cell: (saved) => [ruleSummary(saved.action), drift(saved).length > 0 && h("small.warning-text", "Its schedule runs another rule")] },
  { title: "Schedule", cell: ({ schedule }) => (schedule ? [timing(schedule), scheduleState(schedule).tone !== "good" && stateBadge(schedule)] : h("span.muted", "On demand")) },
  {
    title: "Controls", kind: "controls",
    cell: (saved) => h("div.buttons",
      h("button.button.small", { "aria-label": `Run ${title(saved.action)}`, onclick: attempt("The run did not start", () => runAction(saved.action, saved.id)) }, icon("play"), "Run"),
      h("button.icon-button", {
        title: "Schedule", "aria-label": `Schedule ${title(saved.action)}`, onclick: () => openScheduleDialog(saved, saved.action, refresh, refresh),
      }, icon("schedules")),
      h("button.icon-button", {
        title: "Delete", "aria-label": `Delete ${title(saved.action)}`, onclick: attempt("The action was not deleted", () => deleteAction(saved).then(refresh)),
      }, icon("trash"))),
  },
]);
