// Reads for the view that is open. Replies are kept, so that a click or a refresh asks only for what it lacks.

import { ApiError, send } from "./api.js";

/**
 * A refresh asks again once the reply is `seconds` old. Any read does once `version` has changed.
 * @typedef {(path: string, params: Record<string, string>, seconds: number, version?: string) => Promise<any>} Read
 */
/** @typedef {{reply?: unknown, refusal?: ApiError, arrived: number, took: number}} Kept */

const MOST_KEPT = 50;
// A reply is kept this many times as long as it took, so that an open tab puts little load on the daemon.
const REST_FACTOR = 10;
const LONGEST_REST_MILLISECONDS = 30_000;

/** @type {Map<string, Kept>} */
const kept = new Map();

export const forgetReplies = () => kept.clear();

/**
 * @param {string} target
 * @param {AbortSignal} signal
 * @returns {Promise<Kept>}
 */
async function fetchReply(target, signal) {
  const sent = performance.now();
  const outcome = await send("GET", target, { purpose: "see its data", signal }).then(
    (reply) => ({ reply }),
    (error) => {
      if (error instanceof ApiError && [400, 404].includes(error.status)) return { refusal: error };
      throw error;
    },
  );
  return { ...outcome, arrived: performance.now(), took: performance.now() - sent };
}

/**
 * @param {Kept} entry
 * @param {number} seconds
 */
function isDue({ arrived, took }, seconds) {
  const rest = seconds > 0 ? Math.min(REST_FACTOR * took, LONGEST_REST_MILLISECONDS) : 0;
  return performance.now() - arrived >= Math.max(1000 * seconds, rest);
}

// If a button moves between the press and the release, the click is lost.
async function untilNothingIsPressed() {
  while (document.querySelector("a:active, button:active")) await new Promise((wake) => setTimeout(wake, 50));
}

/**
 * Once `signal` is aborted every read throws, so a late reply is never drawn.
 * @param {AbortSignal} signal
 * @param {boolean} isRefresh
 * @returns {Read}
 */
export function reader(signal, isRefresh) {
  return async (path, params, seconds, version = "") => {
    const target = `${path}?${new URLSearchParams(Object.entries(params).filter(([, value]) => value))}`;
    const key = `${version} ${target}`;
    let entry = kept.get(key);
    if (!entry || (isRefresh && isDue(entry, seconds))) entry = await fetchReply(target, signal);
    await untilNothingIsPressed();
    signal.throwIfAborted();
    kept.delete(key);
    kept.set(key, entry);
    for (const oldest of [...kept.keys()].slice(0, -MOST_KEPT)) kept.delete(oldest);
    if (entry.refusal) throw entry.refusal;
    return entry.reply;
  };
}

/**
 * For `catch`: a 404 becomes its message.
 * @param {unknown} error
 */
export function whyNotFound(error) {
  if (error instanceof ApiError && error.status === 404) return error.message;
  throw error;
}
