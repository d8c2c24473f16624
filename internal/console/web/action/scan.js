// Runs scans, and makes sure that the result shown always belongs to the current rule.

import { download, preview } from "../lib/api.js";
import { fill, h, patch } from "../lib/dom.js";
import { splitTable } from "../lib/format.js";
import { attempt } from "../ui/dialog.js";
import { icon } from "../ui/icons.js";
import { empty, failure, progressBar } from "../ui/states.js";
import { scanCard, undoChoices } from "./scan-card.js";

/** @import {Action, ScanResult} from "../lib/types.js" */
/** @import {Draft} from "./draft.js" */

/** @param {Draft} draft @param {AbortSignal} signal */
export function scanner(draft, signal) {
  const button = h("button.button", { id: "scan", "aria-describedby": "scan-hint", onclick: () => scan(0) }, icon("search"), "Scan");
  const why = h("p.hint", { id: "scan-hint" });
  const output = h("div.group", { "aria-live": "polite" });
  let scanning = new AbortController();
  let rule = "";
  /** @type {(() => void)|undefined} */
  let showCard;

  function discard() {
    scanning.abort();
    showCard = undefined;
    fill(output, h("div.placeholder", empty("search", "No scan yet", "A scan shows what a run would remove, before anything changes.")));
  }

  /** @param {number} samples How many keys to get rows for. @returns {Promise<void>} */
  async function scan(samples) {
    discard();
    button.focus({ preventScroll: true }); // The button that asked may have gone with the card.
    scanning = new AbortController();
    const wanted = AbortSignal.any([signal, scanning.signal]);
    const bar = h("div", { "aria-hidden": "true" }, progressBar({ doing: "starting" }));
    fill(output, h("div.placeholder.scanning", h("strong", "Scanning…"), bar, h("button.button.small", { onclick: discard }, "Stop")));
    const scanned = draft.action;
    /** @type {Promise<ScanResult>} */
    const asked = preview("scan", { ...scanned, report: undefined, samples }, wanted, (progress) => patch(bar, progressBar(progress)));
    const [answer] = await Promise.allSettled([asked]);
    if (wanted.aborted) return;
    if (answer.status === "rejected") return fill(output, failure("The scan failed", answer.reason, () => scan(samples)));
    showCard = () => fill(output, scanCard(answer.value, scanned, draft, scan), answer.value.rows_to_remove > 0 && reportOffer(scanned, wanted));
    showCard();
  }

  draft.watch(() => {
    if (draft.rule !== rule) discard();
    rule = draft.rule;
    button.disabled = Boolean(draft.missing);
    fill(why, draft.missing || "Reads the table and changes nothing.");
  });
  draft.watchOnly(() => undoChoices(draft.action), () => showCard?.());

  return h("div.group", h("div.toggle", h("div", h("span.label", "Find the duplicates"), why), button), output);
}

/** @param {Action} action @param {AbortSignal} signal */
function reportOffer(action, signal) {
  async function save() {
    try {
      /** @type {{report: object}} */
      const { report } = await preview("report", action, signal, () => {});
      await download("report/download", report, `${splitTable(action.table).name}-duplicates.csv`, signal);
    } catch (cause) {
      if (!signal.aborted) throw cause;
    }
  }

  return h("div.toggle", h("p.hint", "The report lists every row of every duplicated key, and which stays. It takes another scan."),
    h("button.button.small", { id: "report", onclick: attempt("The report was not downloaded", save) }, icon("download"), "Download the report"));
}
