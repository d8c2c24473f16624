// The server's messages are written for the command line too. Here they name the console's controls.

/** A last sentence that offers a flag for which the page has a button beside the message. */
const offers = /(?<=\.) [A-Z][^.\n]* --(?:null-keys|references|max-removed-fraction|yes|force)\b[^.\n]*\.$/gm;

/** @type {Record<string, string>} */
const controls = {
  "--backup": "Back up the table first",
  "--delete-mode": "How rows are deleted",
  "--earliest": "Oldest",
  "--except": "Leave a column out",
  "--keep-removed": "Keep until I drop them",
  "--keep-removed=false": "Removed rows: Do not keep",
  "--keys": "Key",
  "--latest": "Most recent",
  "--release-undo": "Give up the undo of earlier runs",
  "--retain": "Retention",
  "--rewrite-all": "Rewrite every file",
  "--tz": "Time zone",
  "--undo-for": "Keep the undo for",
  "--where": "Only rows where",
  "--zorder": "Z-order",
};

/** @param {string} message */
export const inConsoleWords = (message) => message
  .replace(offers, "")
  .replace(/ Undo: onerow undo \w+\./, "")
  .replace("max_removed_fraction allows", "the removal limit allows")
  .replace(/(?<=[ (])--[a-z-]+(?:=false)?/g, (flag) => (controls[flag] ? `“${controls[flag]}”` : flag));

/** @param {unknown} failure */
export const messageOf = (failure) => inConsoleWords(failure instanceof Error ? failure.message : String(failure));
