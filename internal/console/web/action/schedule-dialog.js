import { isFailure, send } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { dateTime, parsePercentage, percentage, relative, title } from "../lib/format.js";
import { messageOf } from "../lib/messages.js";
import { attempt, openDialog, toast } from "../ui/dialog.js";
import { field, hint, textInput } from "../ui/fields.js";
import { facts } from "../ui/parts.js";
import { notice } from "../ui/states.js";
import { deleteSchedule } from "./deletion.js";
import { changesBetween, differences, differenceTable, ruleWords, withEdits, workWords } from "./rule.js";
import { loadAction, saveAction } from "./saved.js";

/** @import {Action, SavedAction} from "../lib/types.js" */

// Summer time skips or repeats the hours before 03:00.
const presets = { "Every hour": "0 * * * *", "Every night": "0 4 * * *", "Weekdays": "0 6 * * 1-5", "Every Sunday": "0 4 * * 0" };

/** A scheduled run cannot ask for confirmation if the key is wrong, so a new schedule starts with this limit. */
const defaultLimit = 0.5;

/**
 * Creates, changes or deletes an action's schedule. Nothing is stored before "Save schedule", which saves the action too.
 * @param {SavedAction|undefined} saved @param {Action} action It may have edits that are not saved.
 * @param {(stored: SavedAction) => void} onSaved @param {() => void} onDeleted
 */
export function openScheduleDialog(saved, action, onSaved, onDeleted) {
  const cron = textInput("cron", "0 4 * * *", showTimes);
  const zone = textInput("zone", "UTC", showTimes);
  const limit = textInput("schedule-limit", "No limit", showRule);
  const [conflict, rule, limitMeaning] = [h("div.group"), h("div.group"), h("div.group", { "aria-live": "polite" })];
  const times = h("div.next-times", { "aria-live": "polite" });
  const save = h("button.button.primary", { "data-default": true, onclick: attempt("The schedule was not saved", store) }, "Save schedule");
  const timing = () => ({ cron: cron.value.trim(), time_zone: zone.value.trim() || "UTC" });
  const limited = () => ({ ...action, max_removed_fraction: parsePercentage(limit.value) });
  let asking = new AbortController();
  let timingIsWrong = false;

  /** A box that has been typed in keeps its text. */
  function showStored() {
    const fraction = action.max_removed_fraction ?? (saved?.schedule ? undefined : defaultLimit);
    cron.defaultValue = saved?.schedule?.cron ?? presets["Every night"];
    zone.defaultValue = saved?.schedule?.time_zone ?? Intl.DateTimeFormat().resolvedOptions().timeZone;
    limit.defaultValue = fraction === undefined ? "" : percentage(fraction);
    showRule();
    showTimes();
  }

  function showRule() {
    const fraction = limited().max_removed_fraction;
    const limitIsWrong = Number.isNaN(fraction);
    const changes = saved?.schedule && !limitIsWrong ? differences(workWords(saved.schedule), ruleWords(limited())) : [];
    fill(rule, facts({ ...ruleWords(action), "Remove at most": undefined }),
      changes.length > 0 && notice("warning", "Saving changes what the schedule runs", differenceTable(changes, "Now", "After saving")));
    fill(limitMeaning, limitIsWrong ? h("p.hint.danger-text", "Write a percentage from 0 to 100, such as 10 or 2.5.")
      : fraction === undefined || fraction === 1 ? h("p.hint.warning-text", "With no limit, a run removes every duplicate that it finds, even most of the table.")
      : hint("A run that would remove more is refused, and changes nothing. The limit is saved in the action."));
    save.disabled = limitIsWrong || timingIsWrong;
  }

  async function showTimes() {
    asking.abort();
    const { signal } = (asking = new AbortController());
    const asked = timing();
    try {
      /** @type {{next: string[], embedded: boolean}} */
      const { next, embedded } = await send("POST", "next-times", asked, signal);
      fill(times, h("span.label", "Next runs"), h("ol", next.map((time) => h("li", dateTime(time, asked.time_zone), h("small", relative(time))))),
        hint(`${embedded ? "It runs only while onerow serve is running. " : ""}Runs never overlap, and ask no questions.`));
      timingIsWrong = false;
    } catch (cause) {
      if (signal.aborted) return;
      fill(times, notice("danger", null, messageOf(cause)));
      timingIsWrong = true;
    }
    showRule();
  }

  async function store() {
    try {
      const stored = await saveAction(saved, limited(), timing());
      if (!stored) return;
      dialog.close();
      toast("Schedule saved");
      onSaved(stored);
    } catch (cause) {
      if (!saved || !isFailure(cause, "Changed")) throw cause;
      const latest = await loadAction(saved.id);
      fill(conflict, notice("danger", "Nothing was saved: the action was changed elsewhere",
        ["This dialog now has those changes. Check it, and save again.", differenceTable(changesBetween(saved, latest), "Before", "Now")]));
      [action, saved] = [withEdits(latest.action, saved.action, action), latest];
      showStored();
      conflict.scrollIntoView({ block: "nearest" });
    }
  }

  async function remove() {
    if (!saved?.schedule || !await deleteSchedule(saved.schedule)) return;
    dialog.close();
    onDeleted();
  }

  cron.classList.add("mono");
  cron.autofocus = true;
  zone.setAttribute("list", "zones");
  limit.inputMode = "decimal";
  const dialog = openDialog(`Schedule “${title(action)}”`,
    h("div.body.form", conflict, rule,
      field("Remove at most (% of rows)", limit, limitMeaning),
      h("hr"),
      h("div.buttons", Object.entries(presets).map(([label, expression]) =>
        h("button.button.small", { onclick: () => { cron.value = expression; showTimes(); } }, label))),
      h("div.pair", field("Cron expression", cron, hint("Minute, hour, day, month, weekday")), field("Time zone", zone)),
      h("datalist", { id: "zones" }, ["UTC", ...Intl.supportedValuesOf("timeZone")].map((value) => h("option", { value }))),
      times),
    h("footer",
      saved?.schedule && h("button.button.apart", { onclick: attempt("The schedule was not deleted", remove) }, "Delete schedule"),
      h("button.button", { onclick: () => dialog.close() }, "Cancel"), save));
  dialog.classList.add("tall");
  showStored();
}
