// Speed by two fields of the perfconfig. A cell shows the best of the configs that share those values.

import { go, hrefWith } from "./address.js";
import { choice, element, note, scrolling } from "./dom.js";
import { counted } from "./format.js";

/** @typedef {import("./problem.js").Config} Config */
/** @typedef {{config: Config, values: Map<string, string>}} Point */
/** @typedef {{winner: Config | undefined, chosen: Config}} Marks */

const TILE_FIELDS = [/^(block_m|block_q|mPerBlock(G0)?)$/i, /^(block_n|nPerBlock(G0)?)$/i, /^block_kv?$/i];
const ABSENT = "–";

/**
 * A config's own names where they are known, since one position can mean another thing in each family.
 * @param {Config} config
 * @param {string[]} fields
 * @returns {Point}
 */
function pointOf(config, fields) {
  const byPosition = fields.map((name, index) => [name, config.values[index] ?? ABSENT]);
  const entries = config.config
    ? [...Object.entries(config.config), ...byPosition.filter(([name]) => name === "family")]
    : byPosition;
  return { config, values: new Map(entries.map(([name, value]) => [`${name}`, `${value}`])) };
}

/**
 * @param {Point} point
 * @param {string} field
 */
const valueOf = (point, field) => point.values.get(field) ?? ABSENT;

/**
 * @param {Point[]} points
 * @param {string} field
 */
const valuesOf = (points, field) =>
  [...new Set(points.map((point) => valueOf(point, field)))].sort(
    (a, b) => Number(a) - Number(b) || a.localeCompare(b, "en", { numeric: true }),
  );

/**
 * The URL's axes, or else the tile sizes where the names show them, or else the first fields that vary.
 * @param {string[]} names
 * @param {Point[]} points
 * @param {import("./address.js").Params} params
 */
function axesOf(names, points, params) {
  const tiles = TILE_FIELDS.flatMap((pattern) => names.filter((name) => pattern.test(name)));
  const order = [...tiles, ...names.filter((name) => valuesOf(points, name).length > 1), ...names];
  const across = names.find((name) => name === params.columns);
  const down = names.find((name) => name === params.rows) ?? order.find((name) => name !== across) ?? order[0];
  return [down, across ?? order.find((name) => name !== down) ?? down];
}

/**
 * Without a winner there are no relative speeds, and only cold times to go by.
 * @param {Config} config
 */
const speedOf = (config) => config.relative_speed ?? (config.nanoseconds ? 1 / config.nanoseconds : 0);

/**
 * @param {Config[]} members In rank order.
 * @param {string} place
 * @param {number} best The speed that is 100%.
 * @param {Marks} marks
 */
function cell(members, place, best, { winner, chosen }) {
  if (members.length === 0) return element("td", { title: "not tried" }, "·");
  const leader = members.find((config) => config === winner) ?? members[0];
  const share = leader.nanoseconds ? Math.min(1, speedOf(leader) / best) : null;
  const text = leader.status !== "ok" ? "✕" : share === null ? "?" : (100 * share).toFixed(0);
  const outcome = share !== null ? `${text}% of the best speed` : leader.status === "ok" ? "not timed" : leader.status;
  const label = `${place}: ${leader === winner ? "the winner" : outcome}`;
  const node = element(
    "a",
    {
      href: hrefWith({ config: leader.spelling }),
      class: leader.status !== "ok" ? "failed" : leader === winner ? "winner" : "",
      title: `${label} (${counted(members.length, "config")} tried)`,
      "aria-label": label,
      "aria-current": `${members.includes(chosen)}`,
    },
    leader === winner ? `★${text}` : text,
  );
  // The cube spreads out the shades near the best, where the differences matter.
  node.style.setProperty("--heat", `${100 * (share ?? 0) ** 3}%`);
  return element("td", {}, node);
}

/**
 * @param {Point[]} points
 * @param {string[]} axes The rows' field and the columns'.
 * @param {Marks} marks
 */
function grid(points, [down, across], marks) {
  const best = marks.winner?.relative_speed ?? Math.max(...points.map(({ config }) => speedOf(config)));
  const columns = valuesOf(points, across);
  const head = columns.map((value) => element("th", { scope: "col" }, value));
  const rows = valuesOf(points, down).map((row) => {
    const inRow = points.filter((point) => valueOf(point, down) === row);
    const cells = columns.map((column) => {
      const members = inRow.filter((point) => valueOf(point, across) === column).map(({ config }) => config);
      return cell(members, `${down} ${row}, ${across} ${column}`, best, marks);
    });
    return element("tr", {}, element("th", { scope: "row" }, row), ...cells);
  });
  return element(
    "table",
    { class: "heat", "aria-label": "Heat map of speed" },
    element("thead", {}, element("tr", {}, element("td"), ...head)),
    element("tbody", {}, ...rows),
  );
}

/**
 * @param {import("./problem.js").Measurements} measurements
 * @param {Marks} marks
 * @param {import("./address.js").Params} params
 */
export function heatMap({ fields, configs }, marks, params) {
  const points = configs.map((config) => pointOf(config, fields));
  const names = [...new Set(points.flatMap(({ values }) => [...values.keys()]))];
  if (names.length === 0) return note("These perfconfigs have no fields to draw a map by.");
  const [rows, columns] = axesOf(names, points, params);
  const options = names.map((name) => [name, name]);
  return element(
    "div",
    { id: "heat-map" },
    element(
      "div",
      { class: "controls" },
      choice("Rows", "rows", options, rows, (name) => go(hrefWith({ rows: name, columns }))),
      choice("Columns", "columns", options, columns, (name) => go(hrefWith({ rows, columns: name }))),
    ),
    scrolling(grid(points, [rows, columns], marks)),
    note("Each cell's best config, in percent of the best speed. ★ is the winner, and ✕ means that all failed."),
  );
}
