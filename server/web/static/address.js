// All that a view shows follows from its URL, such as `#results?search=f16&page=2`.

/** @typedef {Record<string, string>} Params */

export function currentAddress() {
  const [, view, query] = /** @type {string[]} */ (location.hash.match(/^#?([^?]*)\??(.*)$/));
  // Earlier releases took `/?search=`.
  const params = new URLSearchParams(location.hash ? query : location.search);
  return { view: view || "results", params: /** @type {Params} */ (Object.fromEntries(params)) };
}

/**
 * @param {string} view
 * @param {Params} params Empty ones are left out.
 */
export function href(view, params = {}) {
  const query = String(new URLSearchParams(Object.entries(params).filter(([, value]) => value !== "")));
  return `#${view}${query && "?"}${query}`;
}

/** @param {Params} changes */
export function hrefWith(changes) {
  const { view, params } = currentAddress();
  return href(view, { ...params, ...changes });
}

/** @param {string} target */
export function go(target) {
  location.hash = target;
}

/**
 * Writes what the view chose by itself into the URL, so that a link to it shows the same later.
 * @param {Params} params
 */
export function pin(params) {
  if (hrefWith(params) !== location.hash) history.replaceState(history.state, "", hrefWith(params));
}

/**
 * Like `go`, but a run of keystrokes is one step for Back.
 * @param {string} target
 */
export function goByTyping(target) {
  if (history.state === "typed") history.replaceState("typed", "", target);
  else history.pushState("typed", "", target);
  window.dispatchEvent(new HashChangeEvent("hashchange"));
}

/**
 * @param {import("./format.js").Device} device
 * @returns {Params}
 */
export const deviceParams = ({ arch, cus, chiplets, name }) => ({
  arch,
  cus: `${cus || ""}`,
  chiplets: `${chiplets || ""}`,
  name,
});

/**
 * @param {Params} params
 * @param {Params} wanted
 */
export const hasAll = (params, wanted) =>
  Object.entries(wanted).every(([name, value]) => (params[name] ?? "") === value);
