// One sweep: what its devices are doing, and what became of each problem.

import { deviceParams, href } from "./address.js";
import { badge, changeSubject, code, element, note, numbers, reveal, show, table } from "./dom.js";
import { counted, deviceName, duration, figure, problemText } from "./format.js";
import { pageQuery, pager } from "./listing.js";
import { ratesAmong } from "./rates.js";
import { whyNotFound } from "./reader.js";
import { sentence } from "./status.js";
import { describeOutcome, isUnfinished, live, outcomeCounts, progressOf, stateOf } from "./sweep_summary.js";

/** @typedef {import("./sweep_summary.js").Sweep} Sweep */
/**
 * @typedef {object} SweptProblem
 * @property {string} outcome
 * @property {string} kernels
 * @property {import("./format.js").Device} device
 * @property {{problem: string, nanoseconds: number | null, reason: string | null} & import("./rates.js").Rated} result
 */

/**
 * @param {SweptProblem} swept
 * @param {Sweep} sweep
 * @param {ReturnType<typeof ratesAmong>} rates
 */
function problemRow({ outcome, kernels, device, result }, sweep, rates) {
  const { problem } = result;
  const { word, style } = describeOutcome(outcome, sweep);
  const target = href("results", { search: problem, problem, kernels, ...deviceParams(device) });
  const hasResults = outcome !== "declined" && outcome !== "pending";
  return [
    badge(word, style),
    element(
      "div",
      {},
      hasResults ? element("a", { href: target }, problemText(problem)) : problemText(problem),
      element("div", { class: "quiet" }, deviceName(device), result.reason ? `: ${result.reason}` : ""),
    ),
    duration(result.nanoseconds),
    ...rates.map(([, rateOf]) => figure(rateOf(result))),
  ];
}

/** @param {Sweep} sweep */
function notesOf(sweep) {
  const activity = sweep.activity.map(({ device, problem, waiting }) =>
    note(live(`${device}: `, waiting ?? (problem ? problemText(problem) : "idle"))),
  );
  const error = sweep.error ? element("p", { class: "bad" }, sweep.error) : "";
  return element("div", {}, progressOf(sweep), error, ...sweep.warnings.map((text) => note(text)), ...activity);
}

/**
 * @param {import("./address.js").Params} params
 * @param {import("./reader.js").Read} read
 */
export async function showSweep(params, read) {
  const { id, outcome } = params;
  const title = element("h2", {}, "Sweep ", code(id));
  if (changeSubject("sweep", { id, outcome })) {
    show("sweep", title, note("Loading…"));
    reveal("sweep");
  }
  const path = `v1/sweeps/${encodeURIComponent(id)}`;
  /** @type {Sweep | string} */
  const sweep = await read(path, { results: "false" }, 0).catch(whyNotFound);
  if (typeof sweep === "string") return show("sweep", title, note(sentence(sweep)));
  const query = { outcome, ...pageQuery(params) };
  const seconds = isUnfinished(sweep) ? 0.5 : Infinity;
  /** @type {{problems: SweptProblem[], total: number}} */
  const { problems, total } = await read(`${path}/problems`, query, seconds, sweep.state);

  title.append(" ", stateOf(sweep));
  const all = outcome ? [" · ", element("a", { href: href("sweeps", { id }) }, "Show all")] : [];
  const rates = ratesAmong(problems.map(({ result }) => result));
  const figures = ["Time", ...rates.map(([unit]) => unit)].map(numbers);
  const headings = ["Outcome", { title: "Problem", class: "wide line" }, ...figures];
  const rows = problems.map((swept) => problemRow(swept, sweep, rates));
  return show(
    "sweep",
    title,
    note(outcomeCounts(sweep), ` · ${counted(sweep.measurements, "measurement")}`, ...all),
    notesOf(sweep),
    element("div", { id: "outcome-count" }, total > 0 ? pager(params, total, "problem") : ""),
    element("div", { id: "outcomes", class: "scroll" }, total > 0 ? table(headings, rows) : ""),
  );
}
