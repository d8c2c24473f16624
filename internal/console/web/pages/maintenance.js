// The dialog that optimizes and vacuums a table.

import { termList } from "../action/term-list.js";
import { termsOf } from "../action/terms.js";
import { preview, startRun } from "../lib/api.js";
import { fill, h, patch } from "../lib/dom.js";
import { bytes, count, number, splitTable } from "../lib/format.js";
import { inConsoleWords, messageOf } from "../lib/messages.js";
import { attempt, confirmed, openDialog } from "../ui/dialog.js";
import { field, hint, segmented, select, textInput } from "../ui/fields.js";
import { notice, progressBar } from "../ui/states.js";

/** @import {Description, Health, Result} from "../lib/types.js" */

/** @param {string} name @param {Description} table @param {Health} [health] */
export function openMaintenance(name, table, health) {
  const closed = new AbortController();
  const vacuum = vacuumTab(name, table, closed.signal);
  const dialog = openDialog(`Maintenance of ${splitTable(name).name}`,
    table.capabilities.data_files ? tabbed({ optimize: optimizeTab(name, table, health), vacuum }, health?.advice || "optimize") : vacuum);
  dialog.classList.add("tall");
  dialog.addEventListener("close", () => closed.abort());
}

/** @param {{optimize: HTMLElement, vacuum: HTMLElement}} tabs @param {string} first */
function tabbed(tabs, first) {
  /** @param {string} chosen */
  const show = (chosen) => Object.entries(tabs).forEach(([key, tab]) => (tab.hidden = key !== chosen));
  show(first);
  return [h("div.body.tabs", segmented("maintenance", "Task", { optimize: "Optimize", vacuum: "Vacuum" }, first, show)), tabs.optimize, tabs.vacuum];
}

/** @param {string} name @param {Description} table @param {Health} [health] */
function optimizeTab(name, table, health) {
  const size = textInput("target-size", "The table's setting, or 512MiB");
  const where = textInput("optimize-where", "day >= now() - 7d");
  const readOrder = select("read-order", { "": "As the connection says", on: "On", off: "Off" }, "", () => {});
  const rewriteAll = h("input", { id: "rewrite-all", type: "checkbox" });
  const clustering = h("div.group");
  /** @type {string[]} */
  let zorder = [];
  /** @type {string|undefined} */
  let typed;
  where.classList.add("mono");

  const optimize = () => startRun("optimize", {
    table: name, zorder, target_size: size.value.trim() || undefined, where: where.value.trim() || undefined,
    read_order: readOrder.value ? readOrder.value === "on" : undefined, rewrite_all: rewriteAll.checked,
  });
  const start = h("button.button.primary", { id: "optimize", "data-default": true, onclick: attempt("The optimize did not start", optimize) }, "Start optimize");

  /** @param {string[]} chosen */
  function cluster(chosen) {
    zorder = chosen;
    fill(clustering, termList({
      id: "zorder", placeholder: "Add a column that queries filter on", chosen, known: termsOf(table.columns), onChange: cluster,
      allows: ({ funcs, column }) => funcs.length === 0 && !["json", "json-field", "struct", "other"].includes(column?.kind ?? ""),
      typed: { get: () => typed, set: (text) => (start.disabled = (typed = text) !== undefined) },
    }));
  }
  cluster([]);

  return h("div.tab",
    h("div.body.form",
      h("p", "Packs small files into large ones and folds in deleted rows, in one commit that changes no row.",
        health && ` Now: ${count(health.files, "file")}, ${number(health.small_files)} of them small.`),
      h("div.pair", field("Target file size", size), field("Read order", readOrder, hint("Sorts and encodes for the fastest reads."))),
      field("Z-order", clustering),
      field("Only files with rows where", where),
      h("label.check", rewriteAll, "Rewrite every file, even those of a good size.")),
    h("footer", start));
}

/** Deletes only what its preview has listed. @param {string} name @param {Description} table @param {AbortSignal} signal */
function vacuumTab(name, table, signal) {
  const hasFiles = Boolean(table.capabilities.data_files);
  const retain = textInput("retain", `The table's setting, or ${table.capabilities.retention_days}d`, discard);
  const force = h("input", { id: "force", type: "checkbox", onchange: discard });
  const releaseUndo = h("input", { id: "release-undo", type: "checkbox", onchange: discard });
  const output = h("div.group", { "aria-live": "polite" });
  const start = h("button.button.danger", { id: "vacuum", onclick: attempt("The vacuum did not start", vacuum) }, "Start vacuum");
  const request = () => ({ table: name, retain: retain.value.trim() || undefined, force: force.checked, release_undo: releaseUndo.checked });
  let previewing = new AbortController();
  /** @type {Result|undefined} */
  let previewed;

  function discard() {
    previewing.abort();
    previewed = undefined;
    start.disabled = true;
    fill(output, hint("Preview first: it lists what would go, and deletes nothing."));
  }

  async function showPreview() {
    discard();
    previewing = new AbortController();
    const wanted = AbortSignal.any([signal, previewing.signal]);
    fill(output, progressBar({ doing: "listing what would go" }));
    try {
      /** @type {Result} */
      const result = await preview("vacuum/preview", request(), wanted, (progress) => patch(output, progressBar(progress)));
      previewed = result;
      start.disabled = result.outcome === "nothing_to_vacuum";
      // The summary also says what is kept, and why.
      fill(output, notice(start.disabled ? "good" : "info", null, inConsoleWords(result.summary ?? "")),
        result.warnings?.map(({ message }) => notice("warning", null, inConsoleWords(message))), deletedList(result));
    } catch (cause) {
      if (!wanted.aborted) fill(output, notice("danger", null, messageOf(cause)));
    }
  }

  async function vacuum() {
    if (!previewed) return;
    const { as_of, plan, files_deleted, bytes_deleted, tables_dropped = [] } = previewed;
    const what = hasFiles ? count(files_deleted, "file") : `${count(tables_dropped.length, "table")} of removed rows`;
    const text = `This deletes ${what} (${bytes(bytes_deleted)}) from ${name} for good, and nothing that the preview did not count. The table keeps its rows${
      hasFiles ? ", and loses its history from before the retention" : ""}.${releaseUndo.checked ? " Earlier runs can no longer be undone." : ""}`;
    if (await confirmed("This cannot be undone", text, hasFiles ? "Delete the files" : "Drop the tables")) await startRun("vacuum", { ...request(), as_of, plan });
  }

  discard();
  return h("div.tab",
    h("div.body.form",
      h("p", hasFiles
        ? "Deletes the files that no retained version of the table needs. Tags, branches and what an undo needs stay."
        : "Drops the removed rows of runs whose undo has ended. Backups, and rows that you chose to keep until you drop them, stay."),
      hasFiles && field("Retention", retain, hint("How much history to keep, such as 14d or 36h."),
        h("label.check", force, "Allow less than the table's own. Queries that still read older versions will fail.")),
      h("label.check", releaseUndo, "Give up the undo of earlier runs, so that what it needs can go too."),
      output),
    h("footer", h("button.button", { id: "preview", "data-default": true, onclick: showPreview }, "Preview"), start));
}

/** @param {Result} result */
function deletedList({ files = [], files_deleted, tables_dropped = [] }) {
  const shown = files.slice(0, 200);
  return shown.length + tables_dropped.length > 0 && h("ul.files", { tabindex: "0", "aria-label": "What would be deleted" },
    tables_dropped.map((table) => h("li", h("span.mono", { title: table }, table))),
    shown.map((file) => h("li", h("span.mono", { title: file.path }, file.path), h("small", bytes(file.bytes)))),
    files_deleted > shown.length && h("li.muted", `and ${number(files_deleted - shown.length)} smaller ones`));
}
