import { svg } from "../lib/dom.js";

const circle = "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18z";

/** SVG paths on a 24 by 24 grid. @type {Record<string, string>} */
const paths = {
  actions: "M4 6h16M4 12h9M4 18h6M14 17l2.5 2.5L21 14",
  runs: "M3 12h4l3-7 4 14 3-7h4",
  schedules: `${circle}M12 7.5V12l3 2`,
  tables: "M6 4h12a2 2 0 0 1 2 2v12a2 2 0 0 1-2 2H6a2 2 0 0 1-2-2V6a2 2 0 0 1 2-2zM4 10h16M10 10v10",
  follows: "M4 12a8 8 0 0 1 14-5.3L20 9M20 4v5h-5M20 12a8 8 0 0 1-14 5.3L4 15M4 20v-5h5",
  download: "M12 4v11M7 11l5 5 5-5M5 20h14",
  streams: "M3 8c3-3 6 3 9 0s6 3 9 0M3 16c3-3 6 3 9 0s6 3 9 0",
  search: "M11 4a7 7 0 1 0 0 14 7 7 0 0 0 0-14zM16 16l4.5 4.5",
  plus: "M12 5v14M5 12h14",
  close: "M6 6l12 12M18 6L6 18",
  check: "M5 12.5l4.5 4.5L19 7.5",
  play: "M7 5l12 7-12 7z",
  undo: "M9 5L4 10l5 5M4 10h10a5 5 0 0 1 0 10h-3",
  trash: "M4 7h16M9 7V4h6v3M6 7l1 13h10l1-13",
  refresh: "M20 5v5h-5M19.5 10A8 8 0 1 0 19 16",
  sliders: "M4 7h9M17 7h3M4 17h3M11 17h9M15 4.5v5M9 14.5v5",
  info: `${circle}M12 11v5M12 8v.01`,
  good: `${circle}M8 12.5l3 3 5-6`,
  warning: "M12 4l9 16H3zM12 10v4M12 17v.01",
  danger: `${circle}M12 7.5v5M12 16v.01`,
  light: "M12 8a4 4 0 1 0 0 8 4 4 0 0 0 0-8zM12 2.5v2M12 19.5v2M2.5 12h2M19.5 12h2M5.3 5.3l1.4 1.4M17.3 17.3l1.4 1.4M5.3 18.7l1.4-1.4M17.3 6.7l1.4-1.4",
  dark: "M20 14.5A8.5 8.5 0 1 1 9.5 4 7 7 0 0 0 20 14.5z",
  system: "M4 5h16v11H4zM9 20h6M12 16v4",
};

/** @param {string} name */
export const icon = (name) => svg("svg.icon", { viewBox: "0 0 24 24", "aria-hidden": "true" }, svg("path", { d: paths[name] }));
