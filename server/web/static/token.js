// The daemon's token. It is kept for this tab only.

import { byId } from "./dom.js";

/** @type {Set<(wasEntered: boolean) => void>} */
const waiting = new Set();

export const storedToken = () => sessionStorage.getItem("token") ?? "";

export const isAskingForToken = () => waiting.size > 0;

/**
 * A header holds bytes, and `fetch` throws on any other character.
 * @param {string} token
 */
export const bearer = (token) => `Bearer ${String.fromCharCode(...new TextEncoder().encode(token))}`;

/** @param {string} token */
function whyWrong(token) {
  const odd = token.match(/[^!-~]/u)?.[0];
  if (!odd) return "That is not the daemon's token.";
  const number = odd.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0");
  return `That is not the daemon's token. It contains ${odd} (U+${number}), which copying may have added.`;
}

/**
 * Resolves to whether there is a new token to try.
 * @param {string} refused The token that the daemon refused, if one was sent.
 * @param {{purpose: string, canCancel: boolean, signal?: AbortSignal}} request
 * @returns {Promise<boolean>}
 */
export function askForToken(refused, { purpose, canCancel, signal }) {
  if (storedToken() === refused) sessionStorage.removeItem("token");
  if (storedToken()) return Promise.resolve(true);
  byId("token-purpose").textContent = `Enter the daemon's token to ${purpose}.`;
  if (refused || waiting.size === 0) byId("token-error").textContent = refused ? whyWrong(refused) : "";
  byId("token-cancel").hidden = !canCancel;
  byId("token-form").hidden = false;
  byId("token").focus();
  return new Promise((resolve) => {
    const finish = (/** @type {boolean} */ wasEntered) => {
      waiting.delete(finish);
      byId("token-form").hidden = waiting.size === 0;
      resolve(wasEntered);
    };
    waiting.add(finish);
    signal?.addEventListener("abort", () => finish(false));
  });
}

export function setUpToken() {
  byId("token-form").addEventListener("submit", (event) => {
    event.preventDefault();
    sessionStorage.setItem("token", byId("token").value.replace(/\p{Cc}/gu, "").trim());
    byId("token").value = "";
    for (const finish of waiting) finish(true);
  });
  byId("token-cancel").addEventListener("click", () => waiting.forEach((finish) => finish(false)));
}
