// The action as JSON. The server parses it, so that the errors are the same as for a file.

import { send } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { messageOf } from "../lib/messages.js";
import { hint } from "../ui/fields.js";
import { notice } from "../ui/states.js";

/** @import {Action, Problem} from "../lib/types.js" */
/** @import {Draft} from "./draft.js" */

/** @param {Draft} draft @param {AbortSignal} signal */
export function jsonEditor(draft, signal) {
  const text = h("textarea", { id: "json", "aria-label": "The action as JSON", "aria-describedby": "json-verdict", spellcheck: "false", wrap: "off" });
  const gutter = h("div.gutter", { "aria-hidden": "true" });
  const verdict = h("div", { id: "json-verdict" });
  /** @type {Action|undefined} The action that the text stands for. */
  let shown;
  /** @type {Draft["table"]} The columns that the text was checked against. */
  let checkedOn;
  let timer = 0;

  /** @param {Problem} [problem] */
  function showVerdict(problem) {
    const lines = text.value.split("\n");
    text.rows = Math.max(lines.length, 14);
    text.ariaInvalid = String(Boolean(problem));
    fill(gutter, lines.map((_, index) => h("span", { class: index + 1 === problem?.line && "wrong" }, index + 1)));
    fill(verdict, problem
      ? notice("danger", problem.line && `Line ${problem.line}`, problem.message,
        draft.unread && h("button.button.small", { onclick: revert }, "Go back to the last valid JSON"))
      : hint(["The same action as the form. It also works as the file of ", h("code", "onerow dedup -f"), "."]));
  }

  function revert() {
    shown = undefined;
    draft.replace(draft.action);
  }

  async function read() {
    clearTimeout(timer);
    const typed = text.value;
    /** @type {{action?: Action, problem?: Problem}} */
    const { action, problem } = await send("POST", "check", typed, signal).catch((cause) => ({ problem: { kind: "", message: messageOf(cause) } }));
    if (signal.aborted || typed !== text.value) return;
    if (action && draft.unread) draft.replace((shown = action));
    showVerdict(problem ?? (draft.tableFailure && !draft.unread ? { kind: "", message: messageOf(draft.tableFailure) } : undefined));
  }

  text.oninput = () => {
    draft.type("json", text.value);
    showVerdict();
    clearTimeout(timer);
    timer = setTimeout(read, 300);
  };
  draft.watch(() => {
    if (draft.action !== shown) {
      shown = draft.action;
      text.value = draft.typed.json ?? JSON.stringify(shown, null, 2);
      showVerdict();
    } else if (!draft.unread && (draft.tableFailure || draft.table !== checkedOn)) {
      read();
    }
    checkedOn = draft.table;
  });

  return {
    element: h("div.body.form", h("div.code-editor", gutter, text), verdict),
    check: read,
    /** Reads what was typed at once, and reports whether it is now the action. */
    async flush() {
      if (draft.unread) await read();
      return !draft.unread;
    },
  };
}
