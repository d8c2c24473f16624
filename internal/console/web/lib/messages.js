// The server's messages are written for the command line too. Here they name the console's controls.

/** A last sentence that offers a flag for which the page has a button beside the message. */
const offers = /(?<=\.) [A-Z][^.\n]* --(?:null-keys|references|max-removed-fraction|yes|force)\b[^.\n]*\.$/gm;

/** @type {Record<string, string>} */
const controls = {
  "--also-repoint": "Also repoint",
  "--backup": "Back up the table first",
  "--dead-letter": "Dead letters",
  "--delete-mode": "How rows are deleted",
  "--delete-when": "Delete a key when",
  "--earliest": "Oldest",
  "--except": "Leave a column out",
  "--fill-nulls": "Fill NULLs from the removed rows",
  "--keep-removed": "Keep until I drop them",
  "--keep-removed=false": "Removed rows: Do not keep",
  "--key": "Key",
  "--keys": "Key",
  "--latest": "Most recent",
  "--prefer": "Preferred",
  "--release-undo": "Give up the undo of earlier runs",
  "--remember-deletes": "Remember deletes for",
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
