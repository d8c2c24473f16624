import { get, send } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, number } from "../lib/format.js";
import { inConsoleWords } from "../lib/messages.js";
import { timeChart } from "../ui/charts.js";
import { attempt, confirmed } from "../ui/dialog.js";
import { hint } from "../ui/fields.js";
import { icon } from "../ui/icons.js";
import { facts, pageHeader, statusBadge, tiles, when } from "../ui/parts.js";
import { empty, live, notice } from "../ui/states.js";
import { openStreamDialog } from "./stream-dialog.js";

/** @import {StreamInfo, Visit} from "../lib/types.js" */

/** @param {Visit} visit */
export function streamsPage({ signal }) {
  const list = live({
    what: "the streams", signal, everyMs: () => 2000,
    /** @returns {Promise<StreamInfo[]>} */
    load: () => get("streams", signal),
    render: (streams) => (streams.length
      ? streams.map((stream) => streamPanel(stream, () => list.refresh()))
      : h("section.panel", empty("streams", "No streams", "A stream copies a Kafka topic without its duplicate events, until you stop it."))),
  });
  return h("div.page", pageHeader("Streams", "Events that came in, against those that passed. The gap is what was dropped or invalid.",
    h("button.button.primary", { id: "new-stream", onclick: () => openStreamDialog(list.refresh) }, icon("plus"), "New stream")), list.element);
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
      error && notice("danger", null, inConsoleWords(error)),
      stream.notice && notice("warning", null, stream.notice),
      facts({ Source: stream.from, Destination: stream.to, Key: stream.keys?.join(", ") }),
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
