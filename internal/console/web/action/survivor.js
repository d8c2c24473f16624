import { h } from "../lib/dom.js";
import { hint, segmented } from "../ui/fields.js";
import { termList } from "./term-list.js";
import { canOrder, isJSONField, isText, termsOf } from "./terms.js";

/** @import {Draft} from "./draft.js" */

const modes = { any: "Any", latest: "Most recent", earliest: "Oldest" };

/** @param {Draft} draft */
export function survivorPicker(draft) {
  let offerText = false;

  /** @param {string} mode */
  function choose(mode) {
    if (mode === "any") draft.type("order", undefined);
    draft.update({ survivor: mode === "any" ? undefined : { ...draft.action.survivor, mode } });
  }

  function render() {
    const { mode = "any", order_by } = draft.action.survivor ?? {};
    return h("fieldset.field", { disabled: !draft.table },
      h("div.field-head", h("span.label", "Row to keep"),
        segmented("keep", "Row to keep", modes, mode, choose)),
      mode === "any"
        ? hint(draft.can.data_files ? "The row that was written last stays, as after an upsert." : "One of each key's rows stays, whichever it is.")
        : orderColumns(mode, order_by ?? []));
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
