// Finds things in a page by what they say. It is one expression, which browser_test.go evaluates.
({
  /** @param {string} text */
  shows: (text) => document.body.innerText.replace(/\s+/g, " ").includes(text),

  /** The visible control with this name, in the topmost dialog if one is open. @param {string} name */
  control(name) {
    const within = [...document.querySelectorAll("dialog[open]")].at(-1) ?? document;
    return [...within.querySelectorAll("a, button, summary, input, textarea, select")].find((control) => control.checkVisibility() &&
      [control.ariaLabel, control.innerText, control.labels?.[0]?.innerText].some((text) => text?.trim() === name));
  },

  /** Whether a link was followed and its page is not drawn yet. A click would be lost with the old page. */
  leaving() {
    if (window.pagesDue === undefined) {
      window.pagesDue = 0;
      navigation.addEventListener("navigate", ({ hashChange }) => (window.pagesDue += Number(hashChange)));
      addEventListener("hashchange", () => (window.pagesDue = Math.max(0, window.pagesDue - 1)));
    }
    return window.pagesDue > 0;
  },

  /** @param {string} name */
  usable(name) {
    const control = this.control(name);
    return this.leaving() || control?.matches(":disabled, [aria-busy]") ? undefined : control;
  },

  /** @param {string} name */
  middleOf(name) {
    const control = this.usable(name);
    if (!control) return undefined;
    control.scrollIntoView({ block: "nearest" });
    const { x, y, width, height } = control.getClientRects()[0];
    const middle = [x + width / 2, y + height / 2];
    return control.contains(document.elementFromPoint(...middle)) && middle;
  },

  /** @param {string} name */
  isDisabled(name) {
    return this.control(name)?.matches(":disabled");
  },

  /** @param {string} name */
  select(name) {
    const field = this.usable(name);
    field?.focus();
    field?.select();
    return Boolean(field);
  },

  /** In a list, so that an empty value counts as found. @param {string} name */
  valueOf(name) {
    const field = this.control(name);
    return field && [field.value];
  },

  /** @param {string} text */
  offersFirst: (text) => document.querySelector(".popup:not([hidden]) [aria-selected]")?.textContent.includes(text.split("/").at(-1)),
})
