import { fill, h } from "../lib/dom.js";
import { capitalized } from "../lib/format.js";
import { icon } from "./icons.js";

const themes = ["system", "light", "dark"];

/** A button that cycles through the themes, and remembers the choice. */
export function themeSwitch() {
  const button = h("button.theme");
  let theme = localStorage.getItem("theme") ?? themes[0];
  const apply = () => {
    document.documentElement.dataset.theme = theme;
    button.ariaLabel = `Theme: ${theme}`;
    fill(button, icon(theme), h("span", `${capitalized(theme)} theme`));
  };
  button.onclick = () => {
    theme = themes[(themes.indexOf(theme) + 1) % themes.length];
    localStorage.setItem("theme", theme);
    apply();
  };
  apply();
  return button;
}
