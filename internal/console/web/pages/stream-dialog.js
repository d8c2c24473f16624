import { send } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { attempt, openDialog } from "../ui/dialog.js";
import { field, hint, select, textInput } from "../ui/fields.js";

/** @param {() => void} onStarted */
export function openStreamDialog(onStarted) {
  const [from, to] = [textInput("from", "bus/clicks"), textInput("to", "bus/clicks-clean")];
  const [keys, time] = [textInput("keys", "event_id"), textInput("time", "The record's timestamp")];
  const [within, length] = [select("within", { ttl: "Within a time of each other", window: "In the same fixed window" }, "ttl", () => {}), textInput("length", "5m")];
  const [deadLetter, name] = [textInput("dead-letter", "Optional"), textInput("stream-name", "Optional")];
  /** @param {HTMLInputElement} input */
  const typed = (input) => input.value.trim() || undefined;

  async function start() {
    const lacking = [from, to, keys, length].find((input) => !typed(input));
    lacking?.focus();
    if (lacking) throw new Error(`Fill in “${lacking.labels?.[0].textContent}”.`);
    await send("POST", "streams", {
      name: typed(name), from: typed(from), to: typed(to), dead_letter: typed(deadLetter),
      keys: keys.value.split(",").map((key) => key.trim()), time: typed(time), [within.value]: typed(length),
    });
    dialog.close();
    onStarted();
  }

  const dialog = openDialog("Start a stream",
    h("div.body.form",
      h("div.pair", field("Source", from, hint("connection/topic")), field("Destination", to, hint("A topic, or connection/schema/table"))),
      h("div.pair", field("Key", keys, hint("Fields of the event, with commas")), field("Time field", time)),
      h("div.pair", field("Events are duplicates", within), field("Length of time", length)),
      h("div.pair", field("Dead letters", deadLetter, hint("A topic for invalid events. Without it, one stops the stream.")), field("Name", name))),
    h("footer", h("button.button", { onclick: () => dialog.close() }, "Cancel"),
      h("button.button.primary", { "data-default": true, onclick: attempt("The stream did not start", start) }, "Start")));
  from.focus();
}
