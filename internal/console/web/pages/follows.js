import { get, send } from "../lib/api.js";
import { address, h } from "../lib/dom.js";
import { capitalized, number, span } from "../lib/format.js";
import { inConsoleWords } from "../lib/messages.js";
import { attempt, confirmed } from "../ui/dialog.js";
import { facts, pageHeader, runLink, statusBadge, tiles } from "../ui/parts.js";
import { empty, live, notice } from "../ui/states.js";

/** @import {FollowInfo, Visit} from "../lib/types.js" */

/** @param {Visit} visit */
export function followsPage({ signal }) {
  const list = live({
    what: "the follows", signal, everyMs: () => 1500,
    /** @returns {Promise<FollowInfo[]>} */
    load: () => get("follows", signal),
    render: (follows) => (follows.length
      ? follows.map((follow) => followPanel(follow, () => list.refresh()))
      : h("section.panel", empty("follows", "No follows", "A follow deduplicates a lakehouse table after each commit. It shows here once it is started:",
        h("pre", "onerow follow dwh/cdc/accounts \\\n  --keys id --latest lsn --detach")))),
  });
  return h("div.page", pageHeader("Follows", "Tables that are kept at one row per key. Every commit that is older than the lag has been dealt with."), list.element);
}

/** @param {FollowInfo} follow @param {() => void} refresh */
function followPanel(follow, refresh) {
  const { name, table, status, paused, failing, last_run_id } = follow;

  async function resume() {
    await send("POST", "follows/resume", { name });
    refresh();
  }

  async function stop() {
    if (!await confirmed("Stop this follow?", `New duplicates will stay in ${table}. The runs that were made can still be undone.`, "Stop")) return;
    await send("POST", "follows/stop", { name });
    refresh();
  }

  return h("section.panel", { "data-key": name, "aria-label": name },
    h("header", h("h2", name, statusBadge(status)), h("div.buttons",
      h("a.button.small", { href: `#/runs?${new URLSearchParams({ table })}` }, "Its runs"),
      h("button.button.small", { onclick: attempt("The follow was not stopped", stop) }, "Stop"))),
    h("div.body",
      (paused || follow.notice) && notice("warning", paused && "Its last run was refused", paused ? inConsoleWords(paused) : capitalized(`${follow.notice}`),
        (paused || failing) && h("button.button.small", { onclick: attempt("The follow was not resumed", resume) }, "Try again now")),
      tiles({
        "Lag": follow.lag_seconds < 60 ? `${follow.lag_seconds.toFixed(1)} s` : span(follow.lag_seconds), "Runs": number(follow.runs),
        "Rows removed": number(follow.rows_removed), "Keys deleted": number(follow.keys_deleted),
      }),
      facts({ "Table": h("a", { href: address("tables", table) }, table), "Last removal": last_run_id && runLink(last_run_id) })));
}
