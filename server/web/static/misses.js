// The queries that had no exact answer, and the ways to tune them.

import { copyable } from "./copy.js";
import { button, code, element, note, show, table } from "./dom.js";
import { deviceName, problemText, when } from "./format.js";
import { pageQuery, pager, sortable } from "./listing.js";
import { act } from "./status.js";
import { startSweep } from "./sweep_form.js";

/**
 * @typedef {object} Tally
 * @property {string} kernels
 * @property {string} problem
 * @property {string} match
 * @property {number} count
 * @property {number} last_asked
 * @property {string[]} devices The daemon's own that can tune it.
 */
/** @typedef {import("./format.js").Device & Tally} Miss */

const MOST_WANTED = 20;

/** @param {string} word */
const shellWord = (word) => (/^[\w./:@%-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`);

/** @param {number} tunable */
function waysToTune(tunable) {
  const count = Math.min(MOST_WANTED, tunable);
  const tune = button(`Tune the ${count > 1 ? `${count} ` : ""}most wanted`, { id: "tune", class: "primary" }, () =>
    act("tune the misses", (purpose) => startSweep({ misses: count }, purpose)),
  );
  const server = shellWord(new URL(".", location.href).href.replace(/\/$/, ""));
  return [
    count > 0
      ? element("div", { class: "controls" }, tune, "on this daemon's devices.")
      : note("None of this daemon's own devices can tune a miss now."),
    note("On a machine that has the device, this command tunes them and sends the results here:"),
    copyable(code(`tiletune sweep --server ${server} --here --misses ${MOST_WANTED}`), "the command"),
    note(
      "Add ",
      code("--token-file FILE"),
      " if the daemon has a token, and ",
      code("--runner COMMAND"),
      " for your own kernels.",
    ),
  ];
}

/** @param {Miss} miss */
function missRow(miss) {
  const tune = button("Tune", { class: "small", "aria-label": `Tune ${miss.problem}` }, () =>
    act("tune this miss", (purpose) => startSweep({ problems: [miss.problem], device: miss.devices }, purpose)),
  );
  return [
    miss.count.toLocaleString(),
    problemText(miss.problem),
    `${deviceName(miss)} · ${miss.kernels}`,
    miss.match,
    when(miss.last_asked),
    miss.devices.length > 0 ? tune : element("span", { class: "quiet" }, "no device here"),
  ];
}

/**
 * @param {import("./address.js").Params} params
 * @param {import("./reader.js").Read} read
 */
export async function showMisses(params, read) {
  const { search = "", sort = "-count" } = params;
  /** @type {{misses: Miss[], total: number, tunable: number}} */
  const { misses, total, tunable } = await read("v1/misses", { search, sort, ...pageQuery(params) }, 1);
  const headings = [
    sortable("Asked", "-count", sort, "number"),
    sortable("Problem", "problem", sort, "line"),
    sortable("Device", "device", sort),
    sortable("Answer given", "match", sort),
    sortable("Last asked", "-last_asked", sort, "number"),
    "Action",
  ];
  const keys = misses.map(({ problem, kernels, arch, cus, chiplets, name }) =>
    JSON.stringify([problem, kernels, arch, cus, chiplets, name]),
  );
  const whenEmpty = search ? "Nothing matches." : "No query is waiting for an exact answer.";
  show("miss-tuning", ...waysToTune(tunable));
  show("miss-count", pager(params, total, "miss", "misses"));
  show("miss-table", total > 0 ? table(headings, misses.map(missRow), keys) : note(whenEmpty));
}
