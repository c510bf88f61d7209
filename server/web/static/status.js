// What stays in sight at the top: whether the page is up to date, and how the last action went.

import { Abandoned, ApiError, exchange } from "./api.js";
import { byId, show } from "./dom.js";

const HEALTH_TIMEOUT_SECONDS = 3;
const TOAST_MILLISECONDS = 1500;

const trouble = { daemon: "", view: "" };
let lastUpdate = "";
let alertIsOfSilence = false;
let toastTimer = 0;

/** @type {Set<string>} */
const underWay = new Set();

/** @param {unknown} error */
export const causeOf = (error) => (error instanceof Error ? error.message : String(error));

/** @param {string} text */
export const sentence = (text) => `${text.charAt(0).toUpperCase()}${text.slice(1).replace(/\.?$/, ".")}`;

function showTrouble() {
  const cause = trouble.daemon || trouble.view;
  document.body.classList.toggle("outdated", cause !== "");
  show("connection", trouble.daemon ? "Unavailable" : "Connected");
  byId("connection").className = `badge ${trouble.daemon ? "bad" : "good"}`;
  show("trouble", cause && `${sentence(cause)}${lastUpdate && ` This page was last updated at ${lastUpdate}.`}`);
}

/** @param {string} cause Why the open view is not up to date, or nothing if it now is. */
export function reportView(cause) {
  trouble.view = cause;
  if (!cause && !trouble.daemon) lastUpdate = new Date().toLocaleTimeString();
  showTrouble();
}

export function clearAlert() {
  byId("alert").hidden = true;
}

/** Resolves to whether the daemon has just come back. */
export async function checkHealth() {
  const wasDown = trouble.daemon !== "";
  trouble.daemon = await exchange("GET", "healthz", { seconds: HEALTH_TIMEOUT_SECONDS }).then(() => "", causeOf);
  const isBack = wasDown && !trouble.daemon;
  // The view is still the old one, until it has been read again.
  if (isBack) trouble.view = "the daemon is back";
  if (isBack && alertIsOfSilence) clearAlert();
  showTrouble();
  return isBack;
}

/**
 * @param {string} text
 * @param {boolean} fades
 */
export function toast(text, fades = true) {
  window.clearTimeout(toastTimer);
  show("toast", text);
  if (fades) toastTimer = window.setTimeout(() => show("toast"), TOAST_MILLISECONDS);
}

/**
 * Runs what the user asked for, unless it is still under way, and says why it failed if it does.
 * @param {string} purpose Such as "start the sweep".
 * @param {(purpose: string) => Promise<void>} action
 */
export async function act(purpose, action) {
  if (underWay.has(purpose)) return;
  underWay.add(purpose);
  clearAlert();
  toast(`Waiting to ${purpose}…`, false);
  try {
    await action(purpose);
  } catch (error) {
    if (error instanceof Abandoned) return;
    alertIsOfSilence = error instanceof ApiError && error.status === 0;
    const doubt = alertIsOfSilence ? " If it got the request, it may still act on it." : "";
    show("alert-text", sentence(`could not ${purpose}: ${causeOf(error)}`), doubt);
    byId("alert").hidden = false;
  } finally {
    underWay.delete(purpose);
    toast("");
    window.dispatchEvent(new Event("acted"));
  }
}
