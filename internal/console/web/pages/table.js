import { termsOf } from "../action/terms.js";
import { get, send } from "../lib/api.js";
import { address, h } from "../lib/dom.js";
import { bytes, number, splitTable } from "../lib/format.js";
import { columnChart } from "../ui/charts.js";
import { hint } from "../ui/fields.js";
import { icon } from "../ui/icons.js";
import { backTo, badge, engineBadge, pageHeader, panel, tiles } from "../ui/parts.js";
import { failure, live } from "../ui/states.js";
import { openMaintenance } from "./maintenance.js";
import { healthBadge } from "./table-health.js";

/** @import {Description, Health, TableHealth, Visit} from "../lib/types.js" */

/** @param {Visit} visit */
export function tablePage({ id, signal }) {
  /** @type {ReturnType<typeof live>} */
  const view = live({
    what: "the table", signal, everyMs: () => Infinity,
    /** @returns {Promise<[Description, TableHealth[]]>} */
    load: () => Promise.all([get(`table?${new URLSearchParams({ name: id })}`, signal), send("POST", "health", [id], signal)]),
    render([table, [checked]]) {
      const { name, dataset } = splitTable(id);
      const hasFiles = Boolean(table.capabilities.data_files);
      return [
        pageHeader([name, engineBadge(table.engine), table.read_only && badge("Read-only")], dataset,
          h("a.button", { href: `#/runs?${new URLSearchParams({ table: id })}` }, "Its runs"),
          h("button.button", { disabled: table.read_only, onclick: () => openMaintenance(id, table, checked.health) }, icon("sliders"), "Maintenance"),
          h("a.button.primary", { href: address("actions", "new", { table: id }) }, "Deduplicate")),
        checked.error && failure("The table's files cannot be read", checked.error, () => view.refresh()),
        checked.health && h("section.panel", h("header", h("h2", "Health"), healthBadge(checked)), h("div.body", healthOf(checked.health))),
        panel("Columns", columns(table), !hasFiles && hint("PostgreSQL looks after its own storage, so there is no health here. Maintenance drops the removed rows that no undo needs.")),
      ];
    },
  });
  return h("div.page", backTo("tables"), view.element);
}

/** @param {Health} health */
function healthOf(health) {
  const mebibyte = 1 << 20;
  const classes = Math.max(health.file_sizes.length, 11); // Up to 1 GiB, so that it shows how small the files are.
  return [
    tiles({
      "Rows": number(health.rows), "Size": bytes(health.bytes), "Files": number(health.files),
      "Small files": number(health.small_files), "Deleted rows still stored": number(health.deleted_rows),
    }),
    columnChart("Files by size. Each column goes up to its label.", Array.from({ length: classes }, (_, index) =>
      ({ label: bytes(mebibyte * 2 ** index), value: health.file_sizes[index] ?? 0 }))),
  ];
}

/** @param {Description} table */
const columns = (table) => h("ul.column-list", termsOf(table.columns).map(({ path, column }) =>
  h("li", h("span.mono", path), table.identifier?.includes(path) && badge("Identifier", "info"), h("small", column?.fields ? "struct" : column?.type))));
