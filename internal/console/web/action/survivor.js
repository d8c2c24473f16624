import { h } from "../lib/dom.js";
import { hint, segmented } from "../ui/fields.js";
import { termList } from "./term-list.js";
import { canOrder, computed, isJSONField, isText, termsOf } from "./terms.js";

/** @import {Draft} from "./draft.js" */

const modes = { any: "Any", latest: "Most recent", earliest: "Oldest", prefer: "Preferred" };

/** @param {Draft} draft */
export function survivorPicker(draft) {
  let offerText = false;

  /** @param {string} mode */
  function choose(mode) {
    const { mode: before, order_by } = draft.action.survivor ?? {};
    if (mode === "any") draft.type("order", undefined);
    draft.update({ survivor: mode === "any" ? undefined : { mode, order_by: order_by && reworded(order_by, before, mode) } });
  }

  function render() {
    const { mode = "any", order_by } = draft.action.survivor ?? {};
    return h("fieldset.field", { disabled: !draft.table },
      h("div.field-head", h("span.label", "Row to keep"),
        segmented("keep", "Row to keep", modes, mode, choose)),
      mode === "any"
        ? hint(draft.can.data_files ? "The row that was written last stays, as after an upsert." : "One of each key's rows stays, whichever it is.")
        : mode === "prefer" ? preferences(order_by ?? []) : orderColumns(mode, order_by ?? []));
  }

  /** @param {string[]} chosen */
  function preferences(chosen) {
    const known = termsOf(draft.table?.columns ?? []).flatMap((term) => {
      const endings = term.column?.kind === "boolean" ? [""] : canOrder(term) ? [" desc", " asc", " IS NOT NULL"] : [" IS NOT NULL"];
      return endings.map((ending) => ({ ...term, path: term.path + ending }));
    });
    return [
      termList({
        id: "order", placeholder: "Add a preference", chosen, known, allows: () => true, typed: draft.typedIn("order"),
        parse: (text) => known.find(({ path }) => path === text) ?? { path: text.trim(), funcs: [], column: /[=<>]|\S\s+\S+\s*\S/.test(text) ? computed : undefined },
        help: ["You can also type a condition, such as ", h("code", "source = 'crm'"), "."],
        lead: (index) => (index ? "then" : "first"),
        onChange: (order_by) => draft.update({ survivor: { mode: "prefer", order_by } }),
      }),
      hint("A row that is true or matches wins. With desc the highest value wins, and with asc the lowest."),
    ];
  }

  /** @param {string} mode @param {string[]} chosen */
  function orderColumns(mode, chosen) {
    const known = termsOf(draft.table?.columns ?? []);
    const onchange = () => {
      offerText = !offerText;
      draft.update({});
    };
    return [
      termList({
        id: "order", placeholder: chosen.length ? "Add a column to break ties" : "Choose a date, timestamp or number", chosen, known, intoJSON: true,
        offered: known.map((term) => (offerText && isText(term) ? { ...term, funcs: ["text"] } : term)),
        allows: canOrder, typed: draft.typedIn("order"),
        funcs: (term) => (isJSONField(term) ? ["text"] : []),
        lead: (index) => (index ? "then by" : "by"),
        onChange: (order_by) => draft.update({ survivor: { mode, order_by } }),
      }),
      h("label.check", h("input", { id: "offer-text", type: "checkbox", checked: offerText, onchange }),
        "Offer text columns too. They order by bytes, so '10' comes before '9'."),
    ];
  }

  return draft.view(() => [draft.action.survivor, offerText], render);
}

/** Only preferences have directions and conditions. @param {string[]} terms @param {string|undefined} from @param {string} to The modes. */
function reworded(terms, from, to) {
  const direction = /\s+(asc|desc)$/i;
  if (to === "prefer") return terms.map((term) => `${term} ${from === "earliest" ? "asc" : "desc"}`);
  return from === "prefer" ? terms.filter((term) => direction.test(term)).map((term) => term.replace(direction, "")) : terms;
}
