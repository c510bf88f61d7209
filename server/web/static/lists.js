// The quick-tune list of one device, operation and type.

import { deviceParams, go, hasAll, href, hrefWith, pin } from "./address.js";
import { choice, code, element, expect, note, numbers, scrolling, show, table } from "./dom.js";
import { efficiencyChart } from "./efficiency_chart.js";
import { counted, deviceName } from "./format.js";
import { perfconfigDetails } from "./perfconfig.js";
import { whyNotFound } from "./reader.js";
import { sentence } from "./status.js";

/** @typedef {import("./address.js").Params} Params */
/** @typedef {import("./reader.js").Read} Read */
/** @typedef {{efficiency: number | null, worst: number | null, measured: number | null}} Efficiency */
/** @typedef {import("./perfconfig.js").Named & Efficiency} Entry */
/** @typedef {{kernels: string, op: string, measurements: number, dtypes: string[]}} Contents */
/** @typedef {import("./format.js").Device & Contents} Measured */

const TWINS = new Map([
  ["f16", "bf16"],
  ["bf16", "f16"],
]);

/** @param {number | null} share */
const percent = (share) => (share === null ? "" : `${(100 * share).toFixed(1)}%`);

/** @param {Entry} entry */
const isPartlyMeasured = ({ measured }) => measured !== null && measured < 1;

/** @param {Measured} one */
const paramsOf = (one) => ({ kernels: one.kernels, op: one.op, ...deviceParams(one) });

/** @param {Measured} one */
const labelOf = (one) => `${deviceName(one)}: ${one.op} (${one.kernels})`;

/**
 * @param {Entry[]} entries
 * @param {Entry} chosen
 */
function entryTable(entries, chosen) {
  const rows = entries.map((entry, index) => [
    `${index + 1}`,
    element(
      "a",
      { href: hrefWith({ config: entry.spelling }), "aria-current": `${entry === chosen}` },
      code(entry.spelling),
    ),
    percent(entry.efficiency),
    percent(entry.worst),
    // 100% must mean that nothing is missing.
    percent(isPartlyMeasured(entry) ? Math.min(entry.measured ?? 0, 0.999) : entry.measured),
  ]);
  return table([numbers("Length"), "Adds", numbers("Mean"), numbers("Worst"), numbers("Measured")], rows);
}

const howToMeasureMore = () =>
  note(
    "A config that was not timed on a problem counts as useless there, so under 100% measured the figures are ",
    "lower bounds. ",
    code("tiletune sweep --space quick"),
    " on the same problems times the list's entries.",
  );

/**
 * @param {Params} query
 * @param {string | undefined} spelling Of the chosen entry.
 * @param {Read} read
 */
async function showList(query, spelling, read) {
  const { kernels, arch, op, dtype } = query;
  expect("efficiency", query);
  /** @type {{problems: number, entries: Entry[]} | string} */
  const reply = await read("v1/efficiency", query, 30).catch(whyNotFound);
  if (typeof reply === "string") return show("efficiency", note(sentence(reply)));
  const { problems, entries } = reply;
  const chosen = entries.find((entry) => entry.spelling === spelling) ?? entries[0];
  const details = await perfconfigDetails(chosen, { kernels, arch, op, dtype }, read);
  const twin = TWINS.get(dtype);
  show(
    "efficiency",
    note(
      `How near the list's first configs come to the best speed, on ${counted(problems, `${dtype} problem`)}`,
      `${twin ? `, counting any in ${twin}` : ""}. The list was made from these, and the mean follows their weights. `,
      code("tiletune report"),
      " gives figures for unseen shapes.",
    ),
    ...(entries.some(isPartlyMeasured) ? [howToMeasureMore()] : []),
    element(
      "div",
      { class: "columns" },
      element("div", { class: "scroll tall" }, entryTable(entries, chosen)),
      element(
        "div",
        {},
        scrolling(efficiencyChart(entries)),
        element("div", { class: "chosen" }, element("h3", {}, `Config ${entries.indexOf(chosen) + 1}`), ...details),
      ),
    ),
  );
}

/**
 * @param {Params} params
 * @param {Read} read
 */
export async function showLists(params, read) {
  /** @type {{measured: Measured[]}} */
  const reply = await read("v1/devices", {}, 10);
  const measured = reply.measured
    .filter(({ dtypes }) => dtypes.length > 0)
    .sort((a, b) => b.measurements - a.measurements);
  const chosen = params.arch ? measured.find((one) => hasAll(params, paramsOf(one))) : measured.at(0);
  const dtype = params.dtype ?? chosen?.dtypes[0];
  const addressOf = (/** @type {Measured} */ one) => href("lists", paramsOf(one));
  const devices = measured.map((one) => [addressOf(one), labelOf(one)]);
  const types = (chosen?.dtypes ?? []).map((type) => [type, type]);
  show(
    "list-choice",
    choice("Device and operation", "list-device", devices, chosen ? addressOf(chosen) : "", go),
    choice("Type", "list-type", types, dtype, (type) => go(hrefWith({ dtype: type, config: "" }))),
  );
  if (!chosen) {
    expect("efficiency", {});
    return show("efficiency", note(`Nothing is measured ${params.arch ? "on the device in this link" : "yet"}.`));
  }
  const query = { ...paramsOf(chosen), dtype };
  pin(query);
  await showList(query, params.config, read);
}
