// The frame around the pages, and which page an address means.

import { editorPage } from "./action/editor.js";
import { takeToken } from "./lib/api.js";
import { fill, h } from "./lib/dom.js";
import { leaveList, returnToPlace } from "./lib/places.js";
import { actionsPage } from "./pages/actions.js";
import { followsPage } from "./pages/follows.js";
import { runPage } from "./pages/run.js";
import { runsPage } from "./pages/runs.js";
import { schedulesPage } from "./pages/schedules.js";
import { streamsPage } from "./pages/streams.js";
import { tablePage } from "./pages/table.js";
import { tablesPage } from "./pages/tables.js";
import { icon } from "./ui/icons.js";
import { empty } from "./ui/states.js";
import { themeSwitch } from "./ui/theme.js";

/** @typedef {(visit: import("./lib/types.js").Visit) => HTMLElement} Page */

/** @type {Record<string, {title: string, list: Page, one?: Page}>} */
const sections = {
  actions: { title: "Actions", list: actionsPage, one: editorPage },
  runs: { title: "Runs", list: runsPage, one: runPage },
  schedules: { title: "Schedules", list: schedulesPage },
  tables: { title: "Tables", list: tablesPage, one: tablePage },
  follows: { title: "Follows", list: followsPage },
  streams: { title: "Streams", list: streamsPage },
};

const main = h("main", { tabindex: "-1" });
const nav = h("nav", { "aria-label": "Sections" });
let leave = new AbortController();

/** @param {string} hash */
function parseAddress(hash) {
  const [path, query] = hash.split("?");
  const [, named, encodedId = ""] = path.split("/");
  const id = new URLSearchParams(`id=${encodedId}`).get("id") ?? ""; // Unlike decodeURIComponent, this never throws.
  return { current: named || "actions", id, query };
}

function show() {
  leave.abort();
  leave = new AbortController();
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();

  const { current, id, query } = parseAddress(location.hash);
  const section = Object.hasOwn(sections, current) ? sections[current] : undefined;
  const page = (id ? section?.one : section?.list) ?? missingPage;

  document.title = section ? `${section.title} · onerow` : "onerow";
  fill(nav, Object.entries(sections).map(([name, { title }]) =>
    h("a", { href: `#/${name}`, "aria-current": name === current && "page" }, icon(name), h("span", title))));
  fill(main, page({ id, query: new URLSearchParams(query), signal: leave.signal }));
  scrollTo(0, 0);
}

function missingPage() {
  return h("section.panel", empty("search", "There is no such page", "The address may be mistyped.", h("a.button", { href: "#/actions" }, "Go to Actions")));
}

takeToken();
document.body.append(
  h("button.button.skip", { onclick: () => main.focus() }, "Skip to the page"),
  h("aside.sidebar", h("a.brand", { href: "#/actions" }, h("img", { src: "/icon.svg", alt: "" }), "onerow"), nav, themeSwitch()),
  main,
);
history.scrollRestoration = "manual";
addEventListener("hashchange", ({ oldURL }) => {
  const { hash } = new URL(oldURL);
  const left = parseAddress(hash);
  if (!left.id) leaveList(left.current, hash || "#/actions");
  show();
  if (left.id) returnToPlace(parseAddress(location.hash).current, leave.signal);
  main.focus({ preventScroll: true });
});
show();
