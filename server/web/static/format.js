// Numbers, dates, devices and problems, as the page writes them.

import { element } from "./dom.js";

/** @typedef {{arch: string, cus: number, chiplets: number, name: string}} Device */

/** @param {number | null} value */
export function figure(value) {
  if (value === null) return "";
  return value >= 99.95 ? value.toFixed(0) : value.toPrecision(3);
}

/** @param {number | null} nanoseconds */
export function duration(nanoseconds) {
  if (nanoseconds === null) return "";
  const step = Math.max(0, Math.min(3, Math.floor(Math.log10(nanoseconds) / 3)));
  return `${figure(nanoseconds / 1000 ** step)} ${["ns", "µs", "ms", "s"][step]}`;
}

/**
 * @param {number} count
 * @param {string} noun
 */
export const counted = (count, noun, plural = `${noun}s`) =>
  `${count.toLocaleString()} ${count === 1 ? noun : plural}`;

/**
 * The time of day if that is today, and else the date.
 * @param {number | null} seconds Since 1970.
 */
export function when(seconds) {
  if (seconds === null) return "";
  const date = new Date(seconds * 1000);
  const text =
    date.toDateString() === new Date().toDateString()
      ? date.toLocaleTimeString([], { timeStyle: "short" })
      : date.toLocaleDateString([], { dateStyle: "medium" });
  return element("time", { title: date.toLocaleString() }, text);
}

/** @param {Device} device */
export const deviceName = (device) =>
  device.name || (device.cus ? `${device.arch}, ${device.cus} CUs` : device.arch);

/**
 * A problem's whole line, so that it means the same wherever it is pasted: in a sweep, a flag that is left out
 * can stand for all its values. Flags that are off are pale, and lines break only between flags.
 * @param {string} line
 */
export function problemText(line) {
  const flags = line
    .split(/ (?=-\D)/)
    .map((flag) => element("span", { class: flag.endsWith(" false") ? "flag off" : "flag" }, flag));
  return element("span", { class: "problem" }, ...flags.flatMap((flag) => [" ", flag]).slice(1));
}
