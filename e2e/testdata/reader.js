// Finds things in a page by what they say. It is one expression, which browser_test.go evaluates.
({
  /** @param {string} text */
  shows: (text) => document.body.innerText.replace(/\s+/g, " ").includes(text),

  /** @param {string} text */
  hides(text) {
    return !this.shows(text);
  },

  /** @param {string} position */
  isScrolledTo: (position) => scrollY === Number(position),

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

  /** Is middleOf, and lets the next click reach nothing else. window.aimedAt stays set if that misses. @param {string} name */
  aimAt(name) {
    const middle = this.middleOf(name);
    if (!middle) return undefined;
    window.aimedAt = this.control(name);
    addEventListener("click", (event) => {
      if (window.aimedAt?.contains(event.target)) window.aimedAt = undefined;
      if (!window.aimedAt) return;
      event.preventDefault();
      event.stopPropagation();
    }, { capture: true, once: true });
    return middle;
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

  /** @param {string} choice A drop-down list's name, and on the next line an option's text. */
  choose(choice) {
    const [name, text] = choice.split("\n");
    const list = this.usable(name);
    const option = [...(list?.options ?? [])].find((each) => each.text === text);
    if (!option) return false;
    list.focus();
    option.selected = true;
    return list.dispatchEvent(new Event("change", { bubbles: true }));
  },

  /** In a list, so that an empty value counts as found. @param {string} name */
  valueOf(name) {
    const field = this.control(name);
    return field && [field.value];
  },

  /** @param {string} text */
  offersFirst: (text) => document.querySelector(".popup:not([hidden]) [aria-selected]")?.textContent.includes(text.split("/").at(-1)),
})
