// Where the user was in each list, so that going back leads to the same place.

/** @type {Map<string, {hash: string, scrolled: number}>} */
const places = new Map();

/** Notes the place in a section's list, as it is left. @param {string} section @param {string} hash */
export function leaveList(section, hash) {
  places.set(section, { hash, scrolled: scrollY });
}

/** The address of a section's list, with the search and the page that it last had. @param {string} section */
export const listAddress = (section) => places.get(section)?.hash ?? `#/${section}`;

/** Scrolls to where the list was left, once enough of it has loaded. @param {string} section @param {AbortSignal} signal */
export function returnToPlace(section, signal) {
  const place = places.get(section);
  if (place?.hash !== location.hash) return;
  const growth = new ResizeObserver(() => {
    scrollTo(0, place.scrolled);
    if (scrollY >= place.scrolled - 1) growth.disconnect();
  });
  growth.observe(document.body);
  signal.addEventListener("abort", () => growth.disconnect());
  for (const input of ["wheel", "keydown", "pointerdown"]) addEventListener(input, () => growth.disconnect(), { signal, once: true });
}

/** Puts a list's search and page in the address, less what is empty. @param {string} section @param {Record<string, string>} values */
export function keepInAddress(section, values) {
  const query = String(new URLSearchParams(Object.entries(values).filter(([, value]) => value)));
  history.replaceState(null, "", `#/${section}${query && `?${query}`}`);
}
