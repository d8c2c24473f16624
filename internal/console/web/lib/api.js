// Talks to the console's server.

/** @import {Problem, Progress} from "./types.js" */

/** An error that is written for the user. */
export class Failure extends Error {
  /** @param {Problem} problem */
  constructor({ kind, message }) {
    super(message);
    this.kind = kind;
  }
}

/** @param {unknown} cause @param {...string} kinds */
export const isFailure = (cause, ...kinds) => cause instanceof Failure && kinds.includes(cause.kind);

const gone = { kind: "Unreachable", message: "The console does not answer. Check that onerow serve is still running." };

/** Moves the link's token out of the address bar, into storage that only this origin can read. */
export function takeToken() {
  const token = new URLSearchParams(location.search).get("token");
  if (!token) return;
  localStorage.setItem("token", token);
  history.replaceState(null, "", `/${location.hash}`);
}

/** @param {string} method @param {string} path @param {string} [body] @param {AbortSignal} [signal] */
async function request(method, path, body, signal) {
  const headers = { Authorization: `Bearer ${localStorage.getItem("token")}`, "Content-Type": "application/json" };
  const response = await fetch(`/api/${path}`, { method, headers, body, signal }).catch(() => {
    throw signal?.aborted ? signal.reason : new Failure(gone);
  });
  if (response.ok) return response;
  const isProblem = response.headers.get("Content-Type") === "application/json";
  throw new Failure(isProblem ? await response.json() : { kind: "Denied", message: await response.text() });
}

/** @template T @param {string} path @param {AbortSignal} [signal] @returns {Promise<T>} */
export async function get(path, signal) {
  return (await request("GET", path, undefined, signal)).json();
}

/**
 * Sends a value as JSON, or a string as it is.
 * @template T @param {string} method @param {string} path @param {object|boolean|string} [body] @param {AbortSignal} [signal]
 * @returns {Promise<T>}
 */
export async function send(method, path, body, signal) {
  return (await request(method, path, typeof body === "string" ? body : JSON.stringify(body), signal)).json();
}

/**
 * Yields the values of a reply that comes a line at a time.
 * @template T @param {string} path @param {object} [body] @param {AbortSignal} [signal] @returns {AsyncGenerator<T>}
 */
export async function* lines(path, body, signal) {
  const response = await request(body ? "POST" : "GET", path, JSON.stringify(body), signal);
  const reader = /** @type {ReadableStream} */ (response.body).pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = ""; ; ) {
    const { value, done } = await reader.read().catch(() => {
      throw signal?.aborted ? signal.reason : new Failure(gone);
    });
    if (done) return;
    const complete = (rest + value).split("\n");
    rest = complete.pop() ?? "";
    for (const line of complete) {
      signal?.throwIfAborted(); // After an abort, drop the lines that are already buffered too.
      yield JSON.parse(line);
    }
  }
}

/**
 * Follows a run that changes nothing to its result. Ending the signal cancels the run.
 * @template T @param {string} path @param {object} body @param {AbortSignal} signal @param {(progress: Progress) => void} onProgress
 * @returns {Promise<T>}
 */
export async function preview(path, body, signal, onProgress) {
  /** @type {AsyncGenerator<{progress?: Progress, result?: T, problem?: Problem}>} */
  const updates = lines(path, body, signal);
  for await (const { progress, result, problem } of updates) {
    if (problem) throw new Failure(problem);
    if (result) return result;
    if (progress) onProgress(progress);
  }
  throw new Failure(gone);
}

/** Saves a reply as a file. @param {string} path @param {object} body @param {string} name @param {AbortSignal} signal */
export async function download(path, body, name, signal) {
  const href = URL.createObjectURL(await (await request("POST", path, JSON.stringify(body), signal)).blob());
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** Starts a run, and goes to its page. @param {string} path @param {object} [body] */
export async function startRun(path, body) {
  /** @type {{run_id: string}} */
  const { run_id } = await send("POST", path, body);
  location.hash = `#/runs/${run_id}`;
}
