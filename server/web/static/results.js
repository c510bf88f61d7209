// The table of measured problems.

import { currentAddress, deviceParams, hasAll, hrefWith, pin } from "./address.js";
import { badge, byId, changeSubject, element, note, numbers, reveal, show, table } from "./dom.js";
import { deviceName, duration, figure, problemText, when } from "./format.js";
import { pageQuery, pager, sortable } from "./listing.js";
import { showProblem } from "./problem.js";
import { ratesAmong } from "./rates.js";

/** @typedef {import("./address.js").Params} Params */
/**
 * @typedef {object} Winner
 * @property {string} problem
 * @property {string} kernels
 * @property {import("./format.js").Device} device
 * @property {string | null} perfconfig
 * @property {number | null} nanoseconds
 * @property {number | null} tflops
 * @property {number} [gigabytes_per_second]
 * @property {number | null} measured
 * @property {boolean} stale
 */

/** @param {Winner} winner */
const paramsOf = ({ problem, kernels, device }) => ({ problem, kernels, ...deviceParams(device) });

/**
 * @param {Winner} winner
 * @param {Params} params
 * @param {ReturnType<typeof ratesAmong>} rates
 */
function winnerRow(winner, params, rates) {
  const open = element(
    "a",
    {
      href: hrefWith({ ...paramsOf(winner), config: "" }),
      "aria-current": `${hasAll(params, paramsOf(winner))}`,
    },
    problemText(winner.problem),
  );
  open.onclick = (event) => {
    if (!event.ctrlKey && !event.metaKey && !event.shiftKey) reveal("problem");
  };
  const time = winner.perfconfig === null ? "no winner" : duration(winner.nanoseconds);
  return [
    open,
    element("span", { class: "quiet" }, `${deviceName(winner.device)} · ${winner.kernels}`),
    element("div", {}, time, winner.stale ? element("div", {}, badge("stale", "quiet")) : ""),
    ...rates.map(([, rateOf]) => figure(rateOf(winner))),
    when(winner.measured),
  ];
}

/**
 * @param {Params} params
 * @param {import("./reader.js").Read} read
 */
export async function showResults(params, read) {
  const { search = "", sort = "-measured" } = params;
  const query = { search, sort, ...pageQuery(params) };
  /** @type {{winners: Winner[], total: number}} */
  const { winners, total } = await read("v1/winners", query, 3);
  if (!params.problem && winners.length > 0) pin(paramsOf(winners[0]));
  const chosen = currentAddress().params;

  const rates = ratesAmong(winners);
  const headings = [
    sortable("Problem", "problem", sort, "line"),
    sortable("Device", "device", sort),
    sortable("Time", "nanoseconds", sort, "number"),
    ...rates.map(([unit]) => (unit === "TFLOP/s" ? sortable(unit, "-tflops", sort, "number") : numbers(unit))),
    sortable("Date", "-measured", sort, "number"),
  ];
  const rows = winners.map((winner) => winnerRow(winner, chosen, rates));
  const keys = winners.map((winner) => JSON.stringify(paramsOf(winner)));
  const whenEmpty = search ? "Nothing matches." : "Nothing is measured yet. Start a sweep under Sweeps.";
  show("result-count", pager(params, total, "problem"));
  show("result-table", total > 0 ? table(headings, rows, keys) : note(whenEmpty));
  if (changeSubject("result-table", query)) byId("result-table").scrollTop = 0;
  byId("problem").hidden = !chosen.problem;
  if (chosen.problem) await showProblem(chosen, read);
}
