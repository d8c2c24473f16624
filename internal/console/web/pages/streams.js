import { get, send } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, number } from "../lib/format.js";
import { timeChart } from "../ui/charts.js";
import { attempt, confirmed } from "../ui/dialog.js";
import { hint } from "../ui/fields.js";
import { pageHeader, statusBadge, tiles, when } from "../ui/parts.js";
import { empty, live, notice } from "../ui/states.js";

/** @import {StreamInfo, Visit} from "../lib/types.js" */

/** @param {Visit} visit */
export function streamsPage({ signal }) {
  const list = live({
    what: "the streams", signal, everyMs: () => 2000,
    /** @returns {Promise<StreamInfo[]>} */
    load: () => get("streams", signal),
    render: (streams) => (streams.length
      ? streams.map((stream) => streamPanel(stream, () => list.refresh()))
      : h("section.panel", empty("streams", "No streams", ["A stream shows here once it is started with ", h("code", "--detach"), ":"],
        h("pre", "onerow stream --from bus/clicks --to bus/clicks-clean \\\n  --key event_id --ttl 5m --detach")))),
  });
  return h("div.page", pageHeader("Streams", "Events that came in, against those that passed. The gap is what was dropped or invalid."), list.element);
}

/** @param {StreamInfo} stream @param {() => void} refresh */
function streamPanel(stream, refresh) {
  const { name, status, error } = stream;
  const running = status === "running";

  async function stop() {
    if (!await confirmed("Stop this stream?", `${name} commits the batch in hand, and keeps its offsets and state for the next start.`, "Stop")) return;
    await send("POST", `streams/${encodeURIComponent(name)}/stop`);
    refresh();
  }

  return h("section.panel", { "data-key": name, "aria-label": name },
    h("header", h("h2", name, statusBadge(status === "completed" ? "stopped" : status)),
      h("div.buttons", h("small.muted", running && `${count(stream.instances, "instance")} · `, "started ", when(stream.started_at)),
        running && h("button.button.small", { onclick: attempt("The stream was not stopped", stop) }, "Stop"))),
    h("div.body",
      error && notice("danger", null, error),
      stream.notice && notice("warning", null, stream.notice),
      !error && tiles({
        "Ingested": number(stream.ingested), "Processed": number(stream.processed), "Dropped": number(stream.dropped),
        "Late": number(stream.late), "Invalid": number(stream.invalid), ...(running && { Lag: number(stream.lag) }),
      }),
      rates(stream.samples ?? []) || (running && hint("The chart appears in a few seconds, and covers up to an hour."))));
}

/** @param {NonNullable<StreamInfo["samples"]>} samples */
function rates(samples) {
  /** @param {"ingested"|"processed"} total */
  const perSecond = (total) => samples.map((_, index) => {
    const [before, after] = samples.slice(Math.max(index - 1, 0));
    // Totals can fall back a little when an instance restarts.
    return Math.max(0, (1000 * (after[total] - before[total])) / (Date.parse(after.at) - Date.parse(before.at)));
  });
  return samples.length > 1 && timeChart("Events per second", samples.map(({ at }) => at),
    [{ label: "Ingested", values: perSecond("ingested") }, { label: "Processed", values: perSecond("processed") }]);
}
