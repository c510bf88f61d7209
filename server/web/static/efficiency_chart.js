// A quick-tune list's efficiency and measured share against its length.

const PLOT = { left: 48, right: 640, top: 12, bottom: 230 };

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {(Node | string)[]} children
 */
function svg(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, String(value));
  node.append(...children);
  return node;
}

/** @param {import("./lists.js").Entry[]} entries */
export function efficiencyChart(entries) {
  const least = Math.min(...entries.flatMap(({ worst, measured }) => [worst ?? 1, measured ?? 1]));
  const floor = Math.min(0.8, Math.floor(5 * least) / 5);
  const x = (/** @type {number} */ index) =>
    PLOT.left + ((index + 0.5) / entries.length) * (PLOT.right - PLOT.left);
  const y = (/** @type {number} */ share) =>
    PLOT.top + ((1 - share) / (1 - floor)) * (PLOT.bottom - PLOT.top);
  const levels = [0, 1, 2, 3, 4].map((step) => floor + (step * (1 - floor)) / 4);
  const axes = levels.flatMap((level) => [
    svg("line", { class: "grid", x1: PLOT.left, x2: PLOT.right, y1: y(level), y2: y(level) }),
    svg("text", { x: PLOT.left - 6, y: y(level) + 4, "text-anchor": "end" }, `${Math.round(100 * level)}%`),
  ]);
  const ticks = entries.map((_, index) =>
    svg("text", { x: x(index), y: PLOT.bottom + 16, "text-anchor": "middle" }, `${index + 1}`),
  );
  const line = (
    /** @type {"efficiency" | "worst" | "measured"} */ key,
    /** @type {string} */ style,
    /** @type {string} */ label,
    /** @type {number} */ row,
  ) => {
    const points = entries.flatMap((entry, index) =>
      entry[key] === null ? [] : [[x(index), y(entry[key])]],
    );
    const dots = points.map(([cx, cy]) => svg("circle", { cx, cy, r: 3 }));
    const legend = svg("text", { x: PLOT.right + 10, y: PLOT.top + 4 + 18 * row }, label);
    return svg("g", { class: style }, svg("polyline", { points: points.join(" ") }), ...dots, legend);
  };
  return svg(
    "svg",
    {
      class: "chart",
      viewBox: "0 0 760 270",
      role: "img",
      "aria-label": "Efficiency and measured share by list length, as in the table below",
    },
    ...axes,
    ...ticks,
    svg(
      "text",
      { x: (PLOT.left + PLOT.right) / 2, y: PLOT.bottom + 36, "text-anchor": "middle" },
      "configs tried",
    ),
    line("measured", "measured", "measured share", 2),
    line("worst", "worst", "worst problem", 1),
    line("efficiency", "mean", "geometric mean", 0),
  );
}
