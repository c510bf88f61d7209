// A sweep's state and progress, as the table of sweeps and the chosen sweep both show them.

import { href } from "./address.js";
import { badge, element } from "./dom.js";

/**
 * @typedef {object} Sweep
 * @property {string} id
 * @property {string} state
 * @property {number} done
 * @property {number} total
 * @property {Record<string, number>} outcomes
 * @property {number} measurements
 * @property {number} created
 * @property {number | null} eta_seconds
 * @property {string | null} error
 * @property {string[]} warnings
 * @property {{device: string, problem: string | null, waiting: string | null}[]} activity
 */

/** @type {Record<string, {word: string, style: "good" | "bad" | "quiet"}>} */
const OUTCOMES = {
  tuned: { word: "tuned", style: "good" },
  skipped: { word: "already stored", style: "quiet" },
  declined: { word: "declined", style: "bad" },
  failed: { word: "failed", style: "bad" },
  pending: { word: "to do", style: "quiet" },
};

/** @param {Sweep} sweep */
export const isUnfinished = ({ state }) => state === "queued" || state === "running";

/**
 * @param {string} outcome
 * @param {Sweep} sweep
 */
export function describeOutcome(outcome, sweep) {
  return outcome === "pending" && !isUnfinished(sweep)
    ? { ...OUTCOMES.pending, word: "not finished" }
    : OUTCOMES[outcome];
}

/**
 * What is true only while the daemon answers. The style sheet hides it when the page is out of date.
 * @param {import("./dom.js").Content[]} content
 */
export const live = (...content) => element("span", { class: "live" }, ...content);

/** @param {Sweep} sweep */
export function stateOf(sweep) {
  if (!isUnfinished(sweep)) return badge(sweep.state, sweep.state === "failed" ? "bad" : "quiet");
  const unknown = element("span", { class: "unless-live" }, badge("unknown", "bad"));
  return element("span", {}, live(badge(sweep.state, "good")), unknown);
}

/**
 * Such as "1 tuned, 2 declined". Each count leads to its problems.
 * @param {Sweep} sweep
 */
export function outcomeCounts(sweep) {
  const links = Object.keys(OUTCOMES)
    .filter((outcome) => sweep.outcomes[outcome] > 0)
    .map((outcome) => {
      const { word, style } = describeOutcome(outcome, sweep);
      const attributes = { href: href("sweeps", { id: sweep.id, outcome }), class: style, "data-key": outcome };
      return element("a", attributes, `${sweep.outcomes[outcome].toLocaleString()} ${word}`);
    });
  const content = links.flatMap((link) => [", ", link]).slice(1);
  return element("span", {}, ...(links.length > 0 ? content : [isUnfinished(sweep) ? "" : "nothing to tune"]));
}

/** @param {Sweep} sweep */
export function progressOf(sweep) {
  if (sweep.state !== "running") return "";
  const bar = element("progress", { max: `${sweep.total || 1}`, value: `${sweep.done}`, "aria-hidden": "true" });
  const left = sweep.eta_seconds === null ? "" : `about ${Math.ceil(sweep.eta_seconds)} s left`;
  return element("div", {}, live(bar, left));
}
