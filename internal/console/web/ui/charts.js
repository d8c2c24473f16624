import { h, svg } from "../lib/dom.js";
import { clock, compact, number } from "../lib/format.js";

/**
 * Columns with their values on top. A screen reader gets them as a list.
 * @param {string} caption @param {{label: string, value: number}[]} bars
 */
export function columnChart(caption, bars) {
  const most = Math.max(1, ...bars.map(({ value }) => value));
  return h("figure.chart", h("figcaption", caption), h("ul.columns", bars.map(({ label, value }) =>
    h("li", { "aria-label": `${label}: ${number(value)}` },
      h("div.column", h("span", value > 0 && (value < 10_000 ? number(value) : compact(value))),
        value > 0 && h("div.bar", { style: `--share: ${value / most}` })),
      h("span.column-label", label)))));
}

/**
 * Lines over time, from zero up.
 * @param {string} caption @param {string[]} times @param {{label: string, values: number[]}[]} series
 */
export function timeChart(caption, times, series) {
  const top = roundUp(Math.max(1, ...series.flatMap(({ values }) => values)));
  const instants = times.map(Date.parse);
  const xs = instants.map((instant) => (100 * (instant - instants[0])) / (instants[instants.length - 1] - instants[0]));
  const shapes = series.map(({ values }, index) => {
    const points = values.map((value, at) => `${xs[at].toFixed(2)},${(100 - (100 * value) / top).toFixed(2)}`).join(" ");
    return svg("g", { class: `series-${index}` }, svg("polygon", { points: `0,100 ${points} 100,100` }), svg("polyline", { points }));
  });
  return h("figure.chart",
    h("figcaption", caption, h("span.legend", series.map(({ label, values }, index) =>
      h("span", { class: `series-${index}` }, `${label} `, h("b", compact(values[values.length - 1])))))),
    h("div.plot",
      h("div.y-axis", [top, top / 2, 0].map((value) => h("span", compact(value)))),
      svg("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": caption },
        svg("path.grid", { d: "M0 0H100M0 50H100M0 100H100" }), shapes),
      h("div.x-axis", h("span", clock(times[0])), h("span", clock(times[times.length - 1])))));
}

/** The next number that is good for the top of an axis. @param {number} value */
function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * ([1, 2, 4, 6, 8].find((step) => step * power >= value) ?? 10);
}
