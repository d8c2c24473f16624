// Runs scans, and sees to it that a card is only ever that of the present rule.

import { preview } from "../lib/api.js";
import { fill, h, patch } from "../lib/dom.js";
import { icon } from "../ui/icons.js";
import { empty, failure, progressBar } from "../ui/states.js";
import { isReversible, scanCard } from "./scan-card.js";

/** @import {ScanResult} from "../lib/types.js" */
/** @import {Draft} from "./draft.js" */

/** @param {Draft} draft @param {AbortSignal} signal */
export function scanner(draft, signal) {
  const button = h("button.button", { id: "scan", "aria-describedby": "scan-hint", onclick: () => scan(0) }, icon("search"), "Scan");
  const why = h("p.hint", { id: "scan-hint" });
  const output = h("div.group", { "aria-live": "polite" });
  let scanning = new AbortController();
  let rule = "";
  let shownReversible = false;
  /** @type {ScanResult|undefined} */
  let result;

  function discard() {
    scanning.abort();
    result = undefined;
    fill(output, h("div.placeholder", empty("search", "No scan yet", "A scan shows what a run would remove, before anything changes.")));
  }

  function showCard() {
    if (!result) return;
    shownReversible = isReversible(result, draft);
    fill(output, scanCard(result, draft, scan));
  }

  /** @param {number} samples How many keys to get rows for. @returns {Promise<void>} */
  async function scan(samples) {
    discard();
    button.focus({ preventScroll: true }); // The button that asked may have gone with the card.
    scanning = new AbortController();
    const wanted = AbortSignal.any([signal, scanning.signal]);
    const bar = h("div", { "aria-hidden": "true" }, progressBar({ doing: "starting" }));
    fill(output, h("div.placeholder.scanning", h("strong", "Scanning…"), bar, h("button.button.small", { onclick: discard }, "Stop")));
    /** @type {Promise<ScanResult>} */
    const asked = preview("scan", { ...draft.action, samples }, wanted, (progress) => patch(bar, progressBar(progress)));
    const [answer] = await Promise.allSettled([asked]);
    if (wanted.aborted) return;
    if (answer.status === "rejected") return fill(output, failure("The scan failed", answer.reason, () => scan(samples)));
    result = answer.value;
    showCard();
  }

  draft.watch(() => {
    if (draft.rule !== rule) discard();
    rule = draft.rule;
    button.disabled = Boolean(draft.missing);
    fill(why, draft.missing || "Reads the table and changes nothing.");
    // The switches change whether a run could be undone, and none of the counts.
    if (result && isReversible(result, draft) !== shownReversible) showCard();
  });

  return {
    element: h("div.group", h("div.toggle", h("div", h("span.label", "Find the duplicates"), why), button), output),
    result: () => result,
  };
}
