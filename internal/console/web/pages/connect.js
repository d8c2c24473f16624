// What a first visitor sees in the place of tables.

import { get, send } from "../lib/api.js";
import { catalog } from "../lib/catalog.js";
import { address, h, patch } from "../lib/dom.js";
import { attempt } from "../ui/dialog.js";
import { panel } from "../ui/parts.js";

/** @typedef {{config_file: string, configured: boolean, demo_table?: string}} Setup */

const example = `connections:
  shop:
    engine: postgres
    url: \${SHOP_URL}
  dwh:
    engine: iceberg
    catalog: {type: rest, uri: "http://localhost:8181"}
  lake:
    engine: delta
    root: /srv/tables`;

/**
 * Says how to connect, for as long as the connections have no table.
 * @param {AbortSignal} signal @param {boolean} [evenIfConfigured] Otherwise a console with a config lists no tables for this.
 */
export function connectHelp(signal, evenIfConfigured = false) {
  const element = h("div.stack");
  get("setup", signal).then((/** @type {Setup} */ setup) => {
    if (setup.configured && !evenIfConfigured) return;
    catalog.watch(() => patch(element, catalog.isEmpty && help(setup)), signal);
  }, () => {}); // The page's own request shows the failure.
  return element;
}

/** @param {Setup} setup */
function help({ config_file, configured, demo_table }) {
  async function makeDemo() {
    await send("POST", "demo", {});
    catalog.refresh();
    location.hash = address("actions", "new", { table: demo_table ?? "" });
  }

  return panel("Connect your data", h("div.pair.wide",
    h("div.group",
      h("p", configured ? "The connections have no tables. Add one to " : "There is no config yet. Write one at ", h("code", config_file),
        ", and start ", h("code", "onerow serve"), " again."),
      h("pre", example)),
    h("div.group",
      h("p", "For one PostgreSQL database, or one folder of Delta tables, no file is needed:"),
      h("pre", "onerow serve --url postgres://localhost/shop"),
      demo_table && [
        h("p", "Or try it on a sample table of orders with duplicates, which is kept on this machine."),
        h("div.buttons", h("button.button.primary", { onclick: attempt("The demo table was not made", makeDemo) }, "Make the demo table")),
      ])));
}
