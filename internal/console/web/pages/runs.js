import { tableOptions } from "../action/table-picker.js";
import { get } from "../lib/api.js";
import { catalog } from "../lib/catalog.js";
import { address, h } from "../lib/dom.js";
import { bytes, capitalized, count, number, took } from "../lib/format.js";
import { inConsoleWords } from "../lib/messages.js";
import { keepInAddress } from "../lib/places.js";
import { combobox } from "../ui/combobox.js";
import { select, textInput } from "../ui/fields.js";
import { icon } from "../ui/icons.js";
import { dataTable, pageHeader, statusBadge, tableLink, twoLines, when } from "../ui/parts.js";
import { empty, live } from "../ui/states.js";
import { shownStatus, stepTitle } from "./run-steps.js";

/** @import {RunInfo, Visit} from "../lib/types.js" */
/** @typedef {{search: string, table: string, status: string, pages: string}} RunFilter The pages are the cursors that led to this one, with commas. */

const outcomes = { "": "Any outcome", running: "Unfinished", completed: "Completed", refused: "Refused", failed: "Failed", cancelled: "Cancelled" };

/** @param {Visit} visit */
export function runsPage({ query, signal }) {
  /** @type {RunFilter} */
  const filter = { search: query.get("search") ?? "", table: query.get("table") ?? "", status: query.get("status") ?? "", pages: query.get("pages") ?? "" };

  /** Any change but that of the page leads to the first page. @param {Partial<RunFilter>} changes */
  async function show(changes) {
    keepInAddress("runs", Object.assign(filter, { pages: "" }, changes));
    await list.refresh();
    if (!signal.aborted) scrollTo(0, 0);
  }

  /** @param {string} label @param {string[]|false} pages */
  const turn = (label, pages) => h("button.button.small", { disabled: !pages, onclick: () => pages && show({ pages: pages.join() }) }, label);

  const list = live({
    what: "the runs", signal,
    async load() {
      const { pages, ...conditions } = filter;
      const cursors = pages.split(",").filter(Boolean);
      /** @type {{runs: RunInfo[], next?: string}} */
      const page = await get(`runs?${new URLSearchParams({ ...conditions, after: cursors.at(-1) ?? "" })}`, signal);
      return { ...page, cursors };
    },
    everyMs: ({ runs }) => (runs.some(({ status }) => status === "running") ? 1500 : 4000),
    render: ({ runs, next, cursors }) => h("section.panel", runs.length ? runTable(runs) : noRuns(filter),
      (next || cursors.length > 0) && h("footer", h("span.muted", `Page ${cursors.length + 1}`),
        h("div.buttons", turn("Newer", cursors.length > 0 && cursors.slice(0, -1)), turn("Older", next ? [...cursors, next] : false)))),
  });
  return h("div.page", pageHeader("Runs", "What was done to which table, and what is going on now."), filters(filter, show, signal), list.element);
}

/** @param {RunFilter} filter @param {(changes: Partial<RunFilter>) => void} show @param {AbortSignal} signal */
function filters(filter, show, signal) {
  let timer = 0;
  /** @type {string|undefined} */
  let typed;
  const search = textInput("search", "Search runs", (text) => {
    clearTimeout(timer);
    timer = setTimeout(() => signal.aborted || show({ search: text }), 200);
  });
  const table = combobox({
    ...tableOptions, id: "table", placeholder: "Any table", picture: "tables",
    choose: (chosen) => show({ table: chosen.table }), resting: () => filter.table, typed: { get: () => typed, set: (text) => (typed = text) },
  });
  const tableInput = /** @type {HTMLInputElement} */ (table.element.querySelector("input"));
  const outcome = select("outcome", outcomes, filter.status, (status) => show({ status }));
  [search.ariaLabel, tableInput.ariaLabel, outcome.ariaLabel] = ["Search runs", "Table", "Outcome"];
  search.value = filter.search;
  tableInput.addEventListener("input", () => tableInput.value || show({ table: "" }));
  tableInput.addEventListener("focus", () => catalog.watch(table.refresh, signal), { once: true });
  return h("div.filters", h("div.combobox", icon("search"), search), table.element, outcome);
}

/** @param {RunFilter} filter */
const noRuns = (filter) => (Object.values(filter).some(Boolean)
  ? empty("search", "No run matches", "The search looks at a run's id, kind and table, and at the action or schedule that started it.")
  : empty("runs", "No runs yet", "Every run that changes a table shows here, whether you, a schedule or a workflow started it.",
    h("a.button.primary", { href: "#/actions/new" }, "New action")));

/** @param {RunInfo[]} runs */
const runTable = (runs) => dataTable(runs, ({ run_id }) => run_id, [
  { title: "Run", cell: ({ run_id, workflow }) => twoLines(h("a.strong", { href: address("runs", run_id) }, workflow), h("span.mono", run_id)) },
  { title: "Table", cell: ({ table }) => (table ? tableLink(table) : h("span.muted", "None in particular")) },
  { title: "Started by", cell: startedBy },
  { title: "Status", cell: (run) => statusBadge(shownStatus(run)) },
  { title: "Result", cell: (run) => twoLines(gist(run), run.undone_by && "Undone since") },
  { title: "Started", cell: ({ started_at }) => when(started_at) },
  { title: "Took", kind: "number", cell: ({ started_at, ended_at }) => took(started_at, ended_at) },
]);

/** The saved action or the schedule that started a run, if either did. @param {RunInfo} run */
export function startedBy({ source, schedule }) {
  const action = source && h("a", { href: address("actions", source.id) }, source.title);
  return schedule ? twoLines(action ?? h("a", { href: "#/schedules" }, schedule), "On its schedule") : action;
}

/** @param {RunInfo} run */
function gist({ table, status, progress, result, error }) {
  if (status === "interrupted") return "Resume or cancel it";
  if (progress) return progress.question ? h("span.warning-text", "Waits for your answer") : stepTitle(progress.step ?? "");
  if (error) return h("span.clamp", { title: inConsoleWords(error) }, inConsoleWords(error).replace(`${table}: `, ""));
  if (result?.steps) return `${count(result.steps.length, "step")} done`;
  switch (result?.outcome) {
    case "removed": return `${count(result.rows_removed, "row")} removed`;
    case "restored": return `${count(result.rows_restored, "row")} put back`;
    case "optimized": return `${count(result.files_before, "file")} into ${number(result.files_after)}`;
    case "vacuumed": return `${result.tables_dropped ? count(result.tables_dropped.length, "table") : count(result.files_deleted, "file")} deleted, ${bytes(result.bytes_deleted)}`;
    default: return capitalized((result?.outcome ?? "").replaceAll("_", " "));
  }
}
