// Builds the DOM. Strings only ever become text nodes or attribute values, never markup.

/** @typedef {Node|string|number|null|undefined|false|ChildList} Child */
/** @typedef {Array<Child>} ChildList */
/** @typedef {Record<string, string|number|boolean|null|undefined|((event: never) => unknown)>} Attributes */

/**
 * @template {string} Selector
 * @typedef {Selector extends `${infer Tag}.${string}` ? ElementOf<Tag> : Selector extends keyof HTMLElementTagNameMap ? HTMLElementTagNameMap[Selector] : HTMLElement} ElementOf
 */

/**
 * Makes an element from a selector such as "button.button.primary", attributes if any, and children.
 * @template {string} Selector
 * @param {Selector} selector
 * @param {...(Attributes|Child)} content
 */
export function h(selector, ...content) {
  const [tag, ...classes] = selector.split(".");
  return /** @type {ElementOf<Selector>} */ (build(document.createElement(tag), classes, content));
}

/** @param {string} selector @param {...(Attributes|Child)} content */
export function svg(selector, ...content) {
  const [tag, ...classes] = selector.split(".");
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), classes, content);
}

/** @param {HTMLElement|SVGElement} element @param {string[]} classes @param {(Attributes|Child)[]} content */
function build(element, classes, content) {
  if (classes.length) element.classList.add(...classes);
  const attributes = content[0]?.constructor === Object ? /** @type {Attributes} */ (content.shift()) : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (value === false || value == null) continue;
    if (typeof value === "function") Object.assign(element, { [name]: value });
    else if (name === "class") element.classList.add(String(value));
    else setAttribute(element, name, value === true ? "" : String(value));
  }
  element.append(...nodes(/** @type {Child[]} */ (content)));
  return element;
}

/** @param {HTMLElement|SVGElement} element @param {string} name @param {string} value */
function setAttribute(element, name, value) {
  // The content security policy refuses a style attribute, and allows the same through the CSSOM.
  if (name === "style") element.style.cssText = value;
  else element.setAttribute(name, value);
}

/** @param {Child} child @returns {Node[]} */
function nodes(child) {
  if (Array.isArray(child)) return child.flatMap(nodes);
  if (child === false || child == null || child === "") return [];
  return [child instanceof Node ? child : document.createTextNode(String(child))];
}

/**
 * Replaces an element's children. The focus goes to the new element with the focused one's id.
 * @param {Element} parent @param {...Child} children
 */
export function fill(parent, ...children) {
  keepingFocus(parent, () => parent.replaceChildren(...nodes(children)));
}

/** @param {Element} parent @param {() => void} change */
function keepingFocus(parent, change) {
  const focused = parent.contains(document.activeElement) ? document.activeElement : null;
  change();
  if (!focused || focused.isConnected) return;
  document.getElementById(focused.id)?.focus();
  catchFocus(parent);
}

/** Moves a lost focus to the dialog or the page, so that keyboard navigation continues from there. @param {Element} [near] */
export function catchFocus(near) {
  if (document.activeElement === document.body) (near?.closest("dialog") ?? document.querySelector("main"))?.focus({ preventScroll: true });
}

/**
 * Like fill, for polled content. It changes only what differs, so that a click, a selection or the
 * focus survives. Elements with different data-key are never taken for each other.
 * @param {Element} parent @param {...Child} children
 */
export function patch(parent, ...children) {
  keepingFocus(parent, () => patchChildren(parent, nodes(children)));
}

/** @param {Element} parent @param {Node[]} fresh */
function patchChildren(parent, fresh) {
  while (parent.childNodes.length > fresh.length) parent.lastChild?.remove();
  fresh.forEach((node, index) => {
    const old = parent.childNodes[index];
    if (!old) {
      parent.append(node);
    } else if (old instanceof HTMLElement && node instanceof HTMLElement && old.tagName === node.tagName && old.dataset.key === node.dataset.key) {
      for (const name of old.getAttributeNames()) if (!node.hasAttribute(name) && name !== "aria-busy") old.removeAttribute(name);
      for (const { name, value } of node.attributes) if (old.getAttribute(name) !== value) setAttribute(old, name, value);
      old.onclick = node.onclick;
      patchChildren(old, [...node.childNodes]);
    } else if (!old.isEqualNode(node)) {
      old.replaceWith(node);
    }
  });
}

/** Renders the current page again. */
export const reloadPage = () => void dispatchEvent(new HashChangeEvent("hashchange", { oldURL: location.href, newURL: location.href }));

/** The address of a page. @param {string} section @param {string} id @param {Record<string, string>} [query] */
export function address(section, id, query) {
  return `#/${section}/${encodeURIComponent(id)}${query ? `?${new URLSearchParams(query)}` : ""}`;
}
