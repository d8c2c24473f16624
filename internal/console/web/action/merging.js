// The choices for change logs, and for what the row that stays takes over from the others.

import { h } from "../lib/dom.js";
import { field, hint, textInput } from "../ui/fields.js";
import { termList } from "./term-list.js";

/** @import {Draft} from "./draft.js" */

/** @param {Draft} draft */
export function mergingOptions(draft) {
  /** @param {"delete_when"|"remember_deletes"} name @param {string} example */
  const text = (name, example) => draft.bind(textInput(name, example, (typed) => draft.update({ [name]: typed.trim() || undefined })), () => draft.action[name]);
  const marker = text("delete_when", "op = 'd'");
  const columns = textInput("also_repoint", "public.notes.customer_id", (typed) => {
    const also_repoint = typed.split(",").map((name) => name.trim()).filter(Boolean);
    draft.update({ also_repoint: also_repoint.length ? also_repoint : undefined });
  });
  for (const input of [marker, columns]) input.classList.add("mono");
  const remember = field("Remember deletes for", text("remember_deletes", "7d"), hint("Older rows of a deleted key that arrive within this time go too."));
  const repoint = field("Also repoint", draft.bind(columns, () => draft.action.also_repoint?.join(", ")),
    hint("Columns that hold this table's primary key without a foreign key."));

  const details = h("details.more", h("summary", "Deletes and merging"), h("div.form",
    field("Delete a key when", marker, hint("If the row that would stay matches, all rows of its key go.")), remember,
    draft.view(() => draft.action.fill_nulls, () => (draft.can.updates_rows || draft.action.fill_nulls) && filledColumns(draft)), repoint));
  // A choice that is set stays in view even where it does not apply, so that it can be taken back.
  draft.watch(() => {
    const { delete_when, remember_deletes, fill_nulls, also_repoint } = draft.action;
    remember.hidden = !delete_when && !remember_deletes && !remember.contains(document.activeElement);
    repoint.hidden = !draft.can.foreign_keys && !also_repoint;
    if (delete_when ?? remember_deletes ?? fill_nulls ?? also_repoint ?? draft.typed.fill) details.open = true;
  });
  return details;
}

/** @param {Draft} draft */
function filledColumns(draft) {
  const all = { name: "*", type: "every column", kind: "" };
  return h("div.field", h("span.label", "Fill NULLs from the removed rows"),
    termList({
      id: "fill", placeholder: "Add a column to fill", chosen: draft.action.fill_nulls ?? [], typed: draft.typedIn("fill"),
      known: [all, ...draft.table?.columns ?? []].map((column) => ({ path: column.name, funcs: [], column })),
      allows: ({ funcs, column }) => funcs.length === 0 && Boolean(column?.name),
      onChange: (fill_nulls) => draft.update({ fill_nulls: fill_nulls.length ? fill_nulls : undefined }),
    }),
    hint("Where the row that stays has a NULL, it takes the value of the best removed row that has one."));
}
