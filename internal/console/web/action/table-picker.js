import { catalog } from "../lib/catalog.js";
import { fill, h } from "../lib/dom.js";
import { splitTable } from "../lib/format.js";
import { messageOf } from "../lib/messages.js";
import { combobox } from "../ui/combobox.js";
import { field } from "../ui/fields.js";
import { engineBadge, twoLines } from "../ui/parts.js";
import { failure, notice } from "../ui/states.js";

/** @import {Listed} from "../lib/catalog.js" */
/** @import {Draft} from "./draft.js" */

/** @param {Draft} draft @param {AbortSignal} signal */
export function tablePicker(draft, signal) {
  const box = combobox({
    ...tableOptions, id: "table", placeholder: "Search tables",
    choose: ({ table }) => draft.chooseTable(table),
    resting: () => draft.action.table,
    typed: draft.typedIn("table"),
  });
  const engine = h("span.adornment");
  box.element.append(engine);
  catalog.watch(box.refresh, signal);
  draft.watch(() => {
    box.refresh();
    fill(engine, draft.table ? engineBadge(draft.table.engine) : draft.action.table && !draft.tableFailure && h("span.spinner"));
  });
  return field("Table", box.element, draft.view(() => Boolean(draft.tableFailure), () =>
    Boolean(draft.tableFailure) && failure("The table cannot be read", draft.tableFailure, () => draft.describe())),
  draft.view(() => draft.cleared, () => draft.cleared.length > 0 &&
    notice("info", null, `Cleared, since it was chosen for the other table: ${draft.cleared.join("; ")}. Everything else stays.`)));
}

/** The parts of a picker that list the tables. */
export const tableOptions = {
  picture: "search", search, footer: listingState,
  /** @param {ReturnType<typeof search>[number]} option */
  render: ({ name, dataset, engine }) => [twoLines(name, dataset), engine ? engineBadge(engine) : h("small", "not listed")],
};

/** A full name is offered as typed, since a role may read a table that it may not list. @param {string} query @returns {Pick<Listed, "table"|"name"|"dataset"|"engine">[]} */
function search(query) {
  const found = catalog.search(query);
  const table = query.trim();
  return found.length || !/^[^/]+(\/[^/]+)+$/.test(table) ? found : [{ table, ...splitTable(table), engine: "" }];
}

/** @param {number} found */
function listingState(found) {
  const { connections, awaited, failure: failed } = catalog;
  if (failed) return h("p.danger-text", messageOf(failed));
  if (!connections) return h("p", "Listing the connections…");
  return [
    found === 0 && awaited.length === 0 && h("p", "No table matches."),
    awaited.length > 0 && h("p", `Still listing ${awaited.map(({ name }) => name).join(", ")}…`),
    connections.map(({ name, problem }) => problem && h("p.danger-text", { title: problem }, `${name} cannot be listed. The Tables page says why.`)),
  ];
}
