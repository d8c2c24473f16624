import { get, send } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { dateTime, messageOf, relative, title } from "../lib/format.js";
import { attempt, openDialog, toast } from "../ui/dialog.js";
import { field, hint, textInput } from "../ui/fields.js";
import { notice } from "../ui/states.js";
import { withConsent } from "./consent.js";

/** @import {SavedAction, ScheduleInfo} from "../lib/types.js" */

// Summer time skips or repeats the hours before 03:00.
const presets = { "Every hour": "0 * * * *", "Every night": "0 4 * * *", "Weekdays": "0 6 * * 1-5", "Every Sunday": "0 4 * * 0" };

/**
 * Creates, changes or removes a saved action's schedule.
 * @param {SavedAction} saved @param {(saved: SavedAction) => void} onChange
 */
export async function openScheduleDialog(saved, onChange) {
  const path = `actions/${saved.id}/schedule`;
  /** @type {{schedule?: ScheduleInfo, embedded: boolean}} */
  const { schedule, embedded } = await get(path);
  const cron = textInput("cron", "0 4 * * *", showTimes);
  const zone = textInput("zone", "UTC", showTimes);
  const times = h("div.next-times", { "aria-live": "polite" });
  const save = h("button.button.primary", { onclick: attempt("The schedule was not saved", store) }, "Save schedule");
  const timing = () => ({ cron: cron.value.trim(), time_zone: zone.value.trim() || "UTC" });
  let asking = new AbortController();

  async function showTimes() {
    asking.abort();
    const { signal } = (asking = new AbortController());
    const asked = timing();
    try {
      /** @type {string[]} */
      const next = await send("POST", "next-times", asked, signal);
      fill(times, h("span.label", "Next runs"), h("ol", next.map((time) => h("li", dateTime(time, asked.time_zone), h("small", relative(time))))));
      save.disabled = false;
    } catch (cause) {
      if (signal.aborted) return;
      fill(times, notice("danger", null, messageOf(cause)));
      save.disabled = true;
    }
  }

  async function store() {
    /** @type {SavedAction|undefined} */
    const stored = await withConsent(saved.action, "Schedule", (given) => send("PUT", path, { ...given, ...timing() }));
    if (stored) finish("Schedule saved", stored);
  }

  async function remove() {
    await send("DELETE", `schedules/${saved.id}`);
    finish("Schedule removed", saved);
  }

  /** @param {string} message @param {SavedAction} stored */
  function finish(message, stored) {
    dialog.close();
    toast(message);
    onChange(stored);
  }

  cron.value = schedule?.cron ?? presets["Every night"];
  cron.classList.add("mono");
  cron.autofocus = true;
  zone.value = schedule?.time_zone ?? Intl.DateTimeFormat().resolvedOptions().timeZone;
  zone.setAttribute("list", "zones");
  const dialog = openDialog(`Schedule “${title(saved.action)}”`,
    h("div.body.form",
      h("div.buttons", Object.entries(presets).map(([label, expression]) =>
        h("button.button.small", { onclick: () => { cron.value = expression; showTimes(); } }, label))),
      h("div.pair", field("Cron expression", cron, hint("Minute, hour, day, month, weekday")), field("Time zone", zone)),
      h("datalist", { id: "zones" }, ["UTC", ...Intl.supportedValuesOf("timeZone")].map((value) => h("option", { value }))),
      times,
      notice("info", null, `${embedded ? "It fires only while onerow serve runs. " : ""}Runs never overlap, and ask no questions: a guard that is not settled stops them.`)),
    h("footer",
      schedule && h("button.button.apart", { onclick: attempt("The schedule was not removed", remove) }, "Remove schedule"),
      h("button.button", { onclick: () => dialog.close() }, "Cancel"), save));
  showTimes();
}
