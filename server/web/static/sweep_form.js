// Starts sweeps.

import { go, href } from "./address.js";
import { ApiError, send } from "./api.js";
import { byId } from "./dom.js";
import { act } from "./status.js";

/** @typedef {{text: string, number: number, start: number}} Line */

/**
 * @param {object} body
 * @param {string} purpose
 */
export async function startSweep(body, purpose) {
  const { id } = await send("POST", "v1/sweeps", { purpose, body });
  go(href("sweeps", { id }));
}

/**
 * @param {string} typed
 * @returns {Line[]}
 */
function problemLines(typed) {
  let end = 0;
  return typed
    .split("\n")
    .map((text, index) => ({ text, number: index + 1, start: (end += text.length + 1) - text.length - 1 }))
    .filter(({ text }) => !/^\s*(#|$)/.test(text));
}

/**
 * The daemon counts problems from 0, and never saw the blank lines and comments.
 * @param {unknown} error
 * @param {Line[]} lines
 * @param {HTMLTextAreaElement} field
 */
function pointAtLine(error, lines, field) {
  const found = error instanceof ApiError && error.message.match(/^problems\[(\d+)\]: (.*)$/s);
  if (!found) return error;
  const { text, number, start } = lines[Number(found[1])];
  field.focus();
  field.setSelectionRange(start, start + text.length);
  return new Error(`line ${number}, “${text.trim()}”: ${found[2]}`);
}

export function setUpSweepForm() {
  const field = /** @type {HTMLTextAreaElement} */ (byId("problems"));
  byId("start").addEventListener("click", (event) => {
    if (event.detail > 1) event.preventDefault();
  });
  byId("sweep-form").addEventListener("submit", (event) => {
    event.preventDefault();
    const typed = field.value;
    const lines = problemLines(typed);
    act("start the sweep", async (purpose) => {
      if (lines.length === 0) throw new Error("every line is blank or a comment");
      const body = { problems: lines.map(({ text }) => text.trim()), space: byId("space").value };
      await startSweep(body, purpose).catch((error) => Promise.reject(pointAtLine(error, lines, field)));
      if (field.value === typed) field.value = "";
    });
  });
}
