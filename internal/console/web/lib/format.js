// Formats numbers, times and rules.

/** @import {Action, ScheduleInfo} from "./types.js" */

/** @param {number} n */
export const number = (n) => n.toLocaleString("en-US");

/** @param {number} n */
export const compact = (n) => n.toLocaleString("en-US", { notation: "compact", maximumFractionDigits: 1 });

/** @param {number} n @param {string} noun */
export const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;

/** Never rounds to 0% or 100%. @param {number} part @param {number} whole */
export function percent(part, whole) {
  const share = (100 * part) / whole;
  return share < 0.1 ? "under 0.1%" : share > 99.9 ? "over 99.9%" : `${share.toFixed(1)}%`;
}

/** A fraction as it is typed, such as 2.5 for 0.025. @param {number} fraction */
export const percentage = (fraction) => (fraction * 100).toLocaleString("en-US", { maximumSignificantDigits: 12 });

/** Reads 10, 10% or 5,5 as a fraction. It is undefined for no text, and NaN for any other. @param {string} text */
export function parsePercentage(text) {
  if (!text.trim()) return undefined;
  const share = Number(/^\s*(\d*[.,]?\d*)\s*%?\s*$/.exec(text)?.[1].replace(",", ".") || NaN);
  return share <= 100 ? Number((share / 100).toPrecision(12)) : NaN;
}

/** @param {number} size */
export function bytes(size) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(size, 1)) / 10), units.length - 1);
  const value = size / 1024 ** power;
  return `${value.toLocaleString("en-US", { maximumFractionDigits: value < 10 ? 1 : 0 })} ${units[power]}`;
}

/** A length of time in words, rounded down. @param {number} seconds */
export function span(seconds) {
  /** @type {[number, string][]} */
  const units = [[86400, "day"], [3600, "hour"], [60, "minute"]];
  const [length, unit] = units.find(([each]) => seconds >= each) ?? [1, "second"];
  return count(Math.floor(seconds / length), unit);
}

/** How long something took, or has taken so far. @param {string} from @param {string} [to] */
export function took(from, to) {
  const ms = Math.max(0, (to ? Date.parse(to) : Date.now()) - Date.parse(from));
  const seconds = Math.floor(ms / 1000);
  if (seconds >= 3600) return `${Math.floor(seconds / 3600)} h ${Math.floor(seconds / 60) % 60} min`;
  if (seconds >= 60) return `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
  return !to ? `${seconds} s` : ms < 1000 ? `${ms} ms` : `${(ms / 1000).toFixed(1)} s`;
}

/** @param {string} time */
export function relative(time) {
  const seconds = (Date.parse(time) - Date.now()) / 1000;
  if (seconds > 1) return `in ${span(seconds)}`;
  return seconds > -60 ? "just now" : `${span(-seconds)} ago`;
}

/** @param {string} time @param {string} [timeZone] The browser's own if left out. */
export const dateTime = (time, timeZone) => new Date(time).toLocaleString("en-GB",
  { weekday: "short", day: "numeric", month: "short", year: "numeric", hour: "2-digit", minute: "2-digit", timeZoneName: "short", timeZone });

/** @param {string} time */
export const clock = (time) => new Date(time).toLocaleTimeString("en-GB");

/** @param {string} text */
export const capitalized = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** @param {string} engine */
export const engineName = (engine) => ({ iceberg: "Iceberg", delta: "Delta Lake", postgres: "PostgreSQL" })[engine] ?? engine;

/** Cuts connection/namespace/table into the table's own name and the rest. @param {string} table */
export function splitTable(table) {
  const segments = table.split("/").map((segment) => segment.replace(/%2F|%2A|%25/g, decodeURIComponent));
  return { name: segments.pop() ?? "", dataset: segments.join(" / ") };
}

/** @param {string} table */
export const defaultName = (table) => `Deduplicate - ${table.slice(table.lastIndexOf("/") + 1)}`;

/** @param {Action} action */
export const title = (action) => action.name || defaultName(action.table);

/** What an action compares. @param {Action} action */
export function keyRule({ keys, except }) {
  if (keys?.[0] === "*") return `the whole row${except?.length ? ` except ${except.join(", ")}` : ""}`;
  return keys?.length ? keys.join(", ") : "the identifier fields";
}

/** Which row an action keeps. @param {Action} action */
export function survivorRule({ survivor }) {
  const which = { latest: "the most recent", earliest: "the oldest", prefer: "the best" }[survivor?.mode ?? ""];
  return which ? `${which} by ${survivor?.order_by?.join(", then ")}` : "any one";
}

/** A schedule of a saved action has that action's id for its name. @param {ScheduleInfo} schedule */
export const scheduleTitle = ({ name, action }) => action?.name ?? name;
