// One problem on one device: its heat map, the chosen config, the leaders and the failures.

import { hrefWith } from "./address.js";
import { copyable } from "./copy.js";
import { badge, code, element, expect, note, numbers, scrolling, show, table } from "./dom.js";
import { counted, deviceName, duration, figure, problemText } from "./format.js";
import { heatMap } from "./heat_map.js";
import { perfconfigDetails } from "./perfconfig.js";
import { ratesAmong } from "./rates.js";
import { whyNotFound } from "./reader.js";
import { sentence } from "./status.js";

/**
 * @typedef {object} Config
 * @property {string} perfconfig
 * @property {string} spelling
 * @property {Record<string, number | boolean | string>} [config]
 * @property {number[]} values
 * @property {string} status
 * @property {boolean} finalist
 * @property {number | null} nanoseconds
 * @property {number | null} nanoseconds_under_load
 * @property {number | null} relative_speed Over the first config's.
 * @property {number | null} tflops
 * @property {number} [gigabytes_per_second]
 * @property {string} reason
 */
/**
 * @typedef {object} Measurements
 * @property {string} problem
 * @property {string} kernels
 * @property {import("./format.js").Device} device
 * @property {Config[]} configs In rank order.
 * @property {string[]} fields
 * @property {string | null} winner
 * @property {string | null} build
 * @property {number} weight
 * @property {boolean} stale
 * @property {boolean} imported
 */

const LEADERS_SHOWN = 8;
// The heat map rounds a config this near to 100.
const LOOKS_EQUAL = 0.005;
// The widest gap that a race calls a tie.
const WIDEST_TIE = 0.025;

/** @param {Measurements} reply */
const winnerOf = (reply) => reply.configs.find(({ perfconfig }) => perfconfig === reply.winner);

/**
 * How much longer than the winner the config takes, as a fraction. It is under load if both raced so.
 * @param {Config} config
 * @param {Config | undefined} winner
 */
const gapOf = (config, winner) =>
  config.relative_speed && winner?.relative_speed ? winner.relative_speed / config.relative_speed - 1 : null;

/**
 * Marks the winner, and the configs of which one might ask why they are not.
 * @param {Config} config
 * @param {Measurements} reply
 * @returns {"winner" | "tie" | "not offered" | "not confirmed" | "lost under load" | ""}
 */
function standingOf(config, reply) {
  const winner = winnerOf(reply);
  if (!winner || config.status !== "ok") return "";
  if (config === winner) return "winner";
  if (reply.configs.indexOf(config) < reply.configs.indexOf(winner)) return "not offered";
  const gap = gapOf(config, winner);
  // Earlier releases stored the time under load only in the reason.
  const racedUnderLoad = config.nanoseconds_under_load !== null || config.reason.startsWith("under load");
  if (racedUnderLoad && Number(config.nanoseconds) <= Number(winner.nanoseconds) * (1 + LOOKS_EQUAL))
    return "lost under load";
  if (gap === null || gap > LOOKS_EQUAL) return "";
  return gap < 0 && (gap < -WIDEST_TIE || !(config.finalist || reply.imported)) ? "not confirmed" : "tie";
}

/**
 * @param {string} standing
 * @param {boolean} imported
 */
function explanationOf(standing, imported) {
  if (standing === "not offered")
    return "A result that is not shown here rules it out, such as a wrong one in another file.";
  if (standing === "lost under load")
    return "Its time is of short bursts. In a race at the GPU's power limit, it did not beat the winner.";
  if (standing === "not confirmed")
    return "Its time is shorter than the winner's, but it has not beaten the winner in a race, side by side.";
  return imported
    ? "It is within 0.5% of the winner, or faster. A file that names its winner decides. Otherwise the shorter " +
        "time wins, and then the perfconfig that sorts first."
    : "It is within 0.5% of the winner, or faster. A gap that timing noise could explain (2.5% at most) goes " +
        "to the config that comes first in the space, so that the next sweep picks the same one.";
}

/** @param {string} standing */
const standingBadge = (standing) => standing && badge(standing, standing === "winner" ? "winner" : "quiet");

/**
 * @param {Config} config
 * @param {Config} chosen
 */
const configLink = (config, chosen) =>
  element(
    "a",
    { href: hrefWith({ config: config.spelling }), "aria-current": `${config === chosen}` },
    code(config.spelling),
  );

/**
 * @param {Measurements} reply
 * @param {Config} chosen
 */
function leaders(reply, chosen) {
  const working = reply.configs.filter(({ status }) => status === "ok");
  if (working.length === 0) return [note("No config gave the right result.")];
  const standings = working.map((config) => standingOf(config, reply));
  const rates = ratesAmong(working);
  const hasLoad = working.some((config) => config.nanoseconds_under_load !== null);
  const rows = working.slice(0, LEADERS_SHOWN).map((config, index) => {
    const gap = standings[index] === "winner" ? null : gapOf(config, winnerOf(reply));
    return [
      configLink(config, chosen),
      standingBadge(standings[index]),
      duration(config.nanoseconds),
      ...(hasLoad ? [duration(config.nanoseconds_under_load)] : []),
      gap === null ? "" : `${gap < 0 ? "−" : "+"}${Math.abs(100 * gap).toFixed(1)}%`,
      ...rates.map(([, rateOf]) => figure(rateOf(config))),
    ];
  });
  const figures = ["Time", ...(hasLoad ? ["Under load"] : []), "Gap", ...rates.map(([unit]) => unit)];
  const headings = ["Perfconfig", "Standing", ...figures.map((name) => numbers(name))];
  const legend = [...new Set(standings)]
    .filter((standing) => standing && standing !== "winner")
    .map((standing) => note(standingBadge(standing), " ", explanationOf(standing, reply.imported)));
  return [scrolling(table(headings, rows)), ...legend];
}

/**
 * @param {Config[]} configs
 * @param {Config} chosen
 */
function failures(configs, chosen) {
  /** @type {Map<string, Config[]>} */
  const byReason = new Map();
  for (const config of configs.filter(({ status }) => status !== "ok")) {
    const key = `${config.status} ${config.reason}`;
    byReason.set(key, [...(byReason.get(key) ?? []), config]);
  }
  if (byReason.size === 0) return note("No config that was tried failed.");
  const rows = [...byReason.values()].map(([first, ...others]) => [
    badge(first.status, first.status === "inapplicable" ? "quiet" : "bad"),
    first.reason,
    element("span", {}, configLink(first, chosen), others.length > 0 ? ` and ${others.length} more` : ""),
  ]);
  return scrolling(table(["Status", "Reason", "Perfconfig"], rows));
}

/** @param {Config} config */
function outcomeOf(config) {
  const { status, reason, nanoseconds } = config;
  if (status !== "ok") return reason ? `${status}: ${reason}` : status;
  const rates = ratesAmong([config]).map(([unit, rateOf]) => `${figure(rateOf(config))} ${unit}`);
  return [duration(nanoseconds) || "not timed", ...rates].join(", ");
}

/** @param {Measurements} reply */
function factsOf({ device, kernels, build, configs, weight, stale, winner }) {
  const facts = [deviceName(device), kernels, `build ${build ?? "unknown"}`, counted(configs.length, "config")];
  if (weight !== 1) facts.push(`weight ${weight}`);
  if (stale) facts.push("stale");
  if (winner === null) facts.push("no winner");
  return facts.join(" · ");
}

/**
 * @param {import("./address.js").Params} params
 * @param {import("./reader.js").Read} read
 */
export async function showProblem(params, read) {
  const { problem, kernels, arch, cus, chiplets, name } = params;
  const query = { problem, kernels, arch, cus, chiplets, name };
  const title = copyable(element("h2", {}, problemText(problem)), "the problem");
  expect("problem", query);
  /** @type {Measurements | string} */
  const reply = await read("v1/measurements", query, 3).catch(whyNotFound);
  if (typeof reply === "string") return show("problem", title, note(sentence(reply)));

  const winner = winnerOf(reply);
  const chosen = reply.configs.find(({ spelling }) => spelling === params.config) ?? winner ?? reply.configs[0];
  const details = await perfconfigDetails(chosen, { problem, kernels, arch }, read);
  const outcome = element("span", { class: "quiet" }, outcomeOf(chosen));
  show(
    "problem",
    title,
    note(factsOf(reply)),
    heatMap(reply, { winner, chosen }, params),
    element(
      "div",
      { id: "chosen", class: "chosen" },
      element("h3", {}, "Chosen config ", standingBadge(standingOf(chosen, reply)), " ", outcome),
      ...details,
    ),
    element("h3", {}, "Leaders"),
    element("div", { id: "leaders" }, ...leaders(reply, chosen)),
    element("h3", {}, "Failures"),
    element("div", { id: "failures" }, failures(reply.configs, chosen)),
  );
}
