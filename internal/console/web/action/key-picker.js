import { h } from "../lib/dom.js";
import { hint, segmented } from "../ui/fields.js";
import { notice } from "../ui/states.js";
import { termList } from "./term-list.js";
import { canBeKey, formatTerm, funcsFor, parseTerm, termsOf } from "./terms.js";

/** @import {Action} from "../lib/types.js" */
/** @import {Draft} from "./draft.js" */

/** @param {Draft} draft */
export function keyPicker(draft) {
  /** @type {Partial<Action>} What the other kind of key had, to come back to. */
  let before = {};

  /** @param {string} kind */
  function compare(kind) {
    const { table, except, null_keys } = draft.action;
    const other = before.table === table ? before : {};
    before = { table, keys: draft.keys, except, null_keys };
    draft.type(kind === "row" ? "key" : "except", undefined);
    draft.update(kind === "row"
      ? { keys: ["*"], except: other.except, null_keys: undefined }
      : { keys: other.keys ?? draft.table?.identifier, except: undefined, null_keys: other.null_keys });
  }

  return draft.view(() => [draft.keys, draft.action.except], () => h("fieldset.field", { disabled: !draft.table },
    h("div.field-head", h("span.label", "Key"),
      segmented("compare", "What makes rows duplicates", { columns: "Columns", row: "Whole row" }, draft.wholeRow ? "row" : "columns", compare)),
    identifierFields(draft),
    draft.wholeRow ? wholeRow(draft) : keyColumns(draft),
    differenceWarning(draft)));
}

/** @param {Draft} draft */
function identifierFields({ table }) {
  if (!table) return hint("Rows with the same key are duplicates of each other.");
  if (!table.identifier) return hint("This table declares no identifier fields.");
  return h("p.hint.identifier", "Identifier fields", table.identifier.map((name) => h("code", name)));
}

/** @param {Draft} draft */
const keyColumns = (draft) => termList({
  id: "key", placeholder: "Add a key column", chosen: draft.keys, known: termsOf(draft.table?.columns ?? []), intoJSON: true,
  allows: canBeKey, typed: draft.typedIn("key"),
  funcs: funcsFor,
  help: ["You can also type ", h("code", "coalesce(a, b)"), ", ", h("code", "nullif(a, '')"), " or ", h("code", "replace(a, '-', '')"), "."],
  onChange: (keys) => draft.update({ keys }),
});

/** @param {Draft} draft */
const wholeRow = (draft) => [
  termList({
    id: "except", placeholder: "Leave a column out", chosen: draft.action.except ?? [],
    known: (draft.table?.columns ?? []).map((column) => ({ path: column.name, funcs: [], column })),
    allows: ({ funcs, column }) => funcs.length === 0 && Boolean(column?.name),
    lead: () => "except", typed: draft.typedIn("except"),
    onChange: (except) => draft.update({ except: except.length ? except : undefined }),
  }),
  hint(draft.action.except?.length
    ? "Rows are duplicates if all other columns are equal. NULL equals NULL."
    : "Rows are duplicates only if every column is equal, so no information is lost."),
];

/** @param {Draft} draft */
function differenceWarning(draft) {
  const { table, keys, wholeRow: isWholeRow, action } = draft;
  const identifier = table?.identifier;
  if (!identifier || keys.length === 0 || (isWholeRow && !action.except?.length)) return null;
  const known = termsOf(table.columns);
  const formatted = new Set(keys.map((key) => formatTerm(parseTerm(key, known))));
  if (formatted.size === identifier.length && identifier.every((name) => formatted.has(name))) return null;
  const useIdentifier = () => {
    draft.type("except", undefined);
    draft.update({ keys: identifier, except: undefined });
  };
  return notice("warning", "This key differs from the identifier fields", "Rows that the table counts as different may be removed, or its duplicates kept.",
    h("button.button.small", { onclick: useIdentifier }, "Use the identifier fields"));
}
