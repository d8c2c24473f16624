// The dialog that optimizes and vacuums a lakehouse table.

import { termList } from "../action/term-list.js";
import { termsOf } from "../action/terms.js";
import { preview, startRun } from "../lib/api.js";
import { fill, h, patch } from "../lib/dom.js";
import { bytes, count, messageOf, number, splitTable, withoutFlags } from "../lib/format.js";
import { attempt, confirmed, openDialog } from "../ui/dialog.js";
import { field, hint, segmented, select, textInput } from "../ui/fields.js";
import { notice, progressBar } from "../ui/states.js";

/** @import {Description, Health, Result} from "../lib/types.js" */

/** @param {string} name @param {Description} table @param {Health} [health] */
export function openMaintenance(name, table, health) {
  const closed = new AbortController();
  const tabs = { optimize: optimizeTab(name, table, health), vacuum: vacuumTab(name, table, closed.signal) };
  /** @param {string} chosen */
  const show = (chosen) => Object.entries(tabs).forEach(([key, tab]) => (tab.hidden = key !== chosen));
  const first = health?.advice || "optimize";
  show(first);
  const dialog = openDialog(`Maintenance of ${splitTable(name).name}`,
    h("div.body.tabs", segmented("maintenance", "Task", { optimize: "Optimize", vacuum: "Vacuum" }, first, show)), tabs.optimize, tabs.vacuum);
  dialog.classList.add("tall");
  dialog.addEventListener("close", () => closed.abort());
}

/** @param {string} name @param {Description} table @param {Health} [health] */
function optimizeTab(name, table, health) {
  const size = textInput("target-size", "The table's setting, or 512MiB");
  const where = textInput("optimize-where", "day >= now() - 7d");
  const readOrder = select("read-order", { "": "As the connection says", on: "On", off: "Off" }, "", () => {});
  const clustering = h("div.group");
  /** @type {string[]} */
  let zorder = [];
  where.classList.add("mono");

  /** @param {string[]} chosen */
  function cluster(chosen) {
    zorder = chosen;
    fill(clustering, termList({
      id: "zorder", placeholder: "Add a column that queries filter on", chosen, known: termsOf(table.columns), onChange: cluster,
      allows: ({ funcs, column }) => funcs.length === 0 && !["json", "json-field", "struct", "other"].includes(column?.kind ?? ""),
    }));
  }
  cluster([]);

  const start = () => startRun("optimize", {
    table: name, zorder, target_size: size.value.trim() || undefined, where: where.value.trim() || undefined,
    read_order: readOrder.value ? readOrder.value === "on" : undefined,
  });
  return h("div.tab",
    h("div.body.form",
      h("p", "Packs small files into large ones and folds in deleted rows, in one commit that changes no row.",
        health && ` Now: ${count(health.files, "file")}, ${number(health.small_files)} of them small.`),
      h("div.pair", field("Target file size", size), field("Read order", readOrder, hint("Sorts and encodes for the fastest reads."))),
      field("Z-order", clustering),
      field("Only files with rows where", where)),
    h("footer", h("button.button.primary", { id: "optimize", onclick: attempt("The optimize did not start", start) }, "Start optimize")));
}

/** Deletes only after a preview with the very same settings. @param {string} name @param {Description} table @param {AbortSignal} signal */
function vacuumTab(name, table, signal) {
  const retain = textInput("retain", `The table's setting, or ${table.engine === "delta" ? "7d" : "14d"}`, discard);
  const force = h("input", { id: "force", type: "checkbox", onchange: discard });
  const output = h("div.group", { "aria-live": "polite" });
  const start = h("button.button.danger", { id: "vacuum", onclick: attempt("The vacuum did not start", vacuum) }, "Start vacuum");
  const request = () => ({ table: name, retain: retain.value.trim() || undefined, force: force.checked });
  let previewing = new AbortController();

  function discard() {
    previewing.abort();
    start.disabled = true;
    fill(output, hint("Preview first: it lists the files that would go, and deletes none."));
  }

  async function showPreview() {
    discard();
    previewing = new AbortController();
    const wanted = AbortSignal.any([signal, previewing.signal]);
    fill(output, progressBar({ doing: "listing files" }));
    try {
      /** @type {Result} */
      const result = await preview("vacuum/preview", request(), wanted, (progress) => patch(output, progressBar(progress)));
      start.disabled = result.outcome === "nothing_to_vacuum";
      fill(output, notice(start.disabled ? "good" : "info", null, result.summary),
        result.warnings?.map(({ message }) => notice("warning", null, message)), fileList(result));
    } catch (cause) {
      if (!wanted.aborted) fill(output, notice("danger", null, withoutFlags(messageOf(cause)).replace("--retain ", "")));
    }
  }

  async function vacuum() {
    const text = "The files are deleted for good. The table keeps its rows, and loses its history from before the retention.";
    if (await confirmed("This cannot be undone", text, "Delete the files")) await startRun("vacuum", request());
  }

  discard();
  return h("div.tab",
    h("div.body.form",
      h("p", "Deletes the files that no retained version of the table needs. Tags, branches and what an undo needs stay."),
      field("Retention", retain, hint("How much history to keep, such as 14d or 36h."),
        h("label.check", force, "Allow less than the table's own. Queries that still read older versions will fail.")),
      output),
    h("footer", h("button.button", { id: "preview", onclick: showPreview }, "Preview"), start));
}

/** @param {Result} result */
function fileList({ files = [], files_deleted }) {
  const shown = files.slice(0, 200);
  return shown.length > 0 && h("ul.files", { tabindex: "0", "aria-label": "Files that would be deleted" },
    shown.map((file) => h("li", h("span.mono", { title: file.path }, file.path), h("small", bytes(file.bytes)))),
    files_deleted > shown.length && h("li.muted", `and ${number(files_deleted - shown.length)} smaller ones`));
}
