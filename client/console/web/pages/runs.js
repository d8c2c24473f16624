import { get } from "../lib/api.js";
import { address, h } from "../lib/dom.js";
import { bytes, capitalized, count, number, took } from "../lib/format.js";
import { attempt } from "../ui/dialog.js";
import { dataTable, pageHeader, statusBadge, tableLink, twoLines, when } from "../ui/parts.js";
import { empty, live } from "../ui/states.js";
import { stepTitle } from "./run-steps.js";

/** @import {RunInfo, Visit} from "../lib/types.js" */

const pageSize = 50;
const mostRuns = 500;

/** @param {Visit} visit */
export function runsPage({ signal }) {
  let limit = pageSize;
  const showMore = attempt("The runs cannot be listed", () => {
    limit += pageSize;
    return list.refresh();
  });
  const list = live({
    what: "the runs", signal,
    /** @returns {Promise<RunInfo[]>} */
    load: () => get(`runs?limit=${limit}`, signal),
    everyMs: (runs) => (runs.some(({ status }) => status === "running") ? 1500 : 4000) * (limit / pageSize),
    render(runs) {
      return h("section.panel",
        runs.length ? runTable(runs) : empty("runs", "No runs yet", "Every run that changes a table shows here, whether you, a schedule or a workflow started it.",
          h("a.button.primary", { href: "#/actions/new" }, "New action")),
        runs.length >= limit && limit < mostRuns && h("footer", h("button.button.small", { onclick: showMore }, "Show older runs")));
    },
  });
  return h("div.page", pageHeader("Runs", "What was done to which table, and what is going on now."), list.element);
}

/** @param {RunInfo[]} runs */
const runTable = (runs) => dataTable(runs, ({ run_id }) => run_id, [
  { title: "Run", cell: ({ run_id, workflow }) => twoLines(h("a.strong", { href: address("runs", run_id) }, workflow), h("span.mono", run_id)) },
  { title: "Table", cell: ({ table }) => (table ? tableLink(table) : h("span.muted", "None in particular")) },
  { title: "Status", cell: ({ status }) => statusBadge(status) },
  { title: "Result", cell: (run) => twoLines(gist(run), undoOf(run, runs) && "Undone since") },
  { title: "Started", cell: ({ started_at }) => when(started_at) },
  { title: "Took", kind: "number", cell: ({ started_at, ended_at }) => took(started_at, ended_at) },
]);

/** The run that put this one's rows back. @param {RunInfo} run @param {RunInfo[]} runs */
export const undoOf = (run, runs) => runs.find(({ result }) => result?.undoes === run.run_id && result.outcome === "restored");

/** @param {RunInfo} run */
function gist({ table, status, progress, result, error }) {
  if (status === "interrupted") return "Resume or cancel it";
  if (progress) return progress.question ? h("span.warning-text", "Waits for your answer") : stepTitle(progress.step ?? "");
  if (error) return h("span.clamp", { title: error }, error.replace(`${table}: `, ""));
  if (result?.steps) return `${count(result.steps.length, "step")} done`;
  switch (result?.outcome) {
    case "removed": return `${count(result.rows_removed, "row")} removed`;
    case "restored": return `${count(result.rows_restored, "row")} put back`;
    case "optimized": return `${count(result.files_before, "file")} into ${number(result.files_after)}`;
    case "vacuumed": return `${count(result.files_deleted, "file")} deleted, ${bytes(result.bytes_deleted)}`;
    default: return capitalized((result?.outcome ?? "").replaceAll("_", " "));
  }
}
