// A table's search box, sorting and pages. The daemon does the work, and the URL holds the state.

import { currentAddress, goByTyping, href, hrefWith } from "./address.js";
import { byId, element, note } from "./dom.js";
import { counted } from "./format.js";

/** @typedef {import("./address.js").Params} Params */

const PAGE_ROWS = 25;
const TYPING_PAUSE_MILLISECONDS = 200;

/** @param {Params} params */
const pageOf = (params) => Math.max(1, Math.floor(Number(params.page)) || 1);

/** @param {Params} params */
export const pageQuery = (params) => ({
  offset: `${(pageOf(params) - 1) * PAGE_ROWS}`,
  limit: `${PAGE_ROWS}`,
});

/**
 * @param {Params} params
 * @param {number} total
 * @param {string} noun
 * @param {string} [plural]
 */
export function pager(params, total, noun, plural) {
  const page = pageOf(params);
  const last = Math.max(1, Math.ceil(total / PAGE_ROWS));
  const all = counted(total, noun, plural);
  if (last === 1 && page === 1) return note(all);
  const range = [(page - 1) * PAGE_ROWS + 1, Math.min(total, page * PAGE_ROWS)].map((row) => row.toLocaleString());
  const step = (/** @type {string} */ text, /** @type {number} */ to) =>
    element("a", { "data-key": text, ...(to === page ? {} : { href: hrefWith({ page: `${to}` }) }) }, text);
  return element(
    "div",
    { class: "pager" },
    note(page > last ? `This page is past the end of ${all}` : `${range.join("–")} of ${all}`),
    step("First", 1),
    step("Previous", Math.max(1, Math.min(page - 1, last))),
    step("Next", Math.min(page + 1, last)),
    step("Last", last),
  );
}

/**
 * @param {string} title
 * @param {string} first The order that a first click gives, such as "-count". A second click reverses it.
 * @param {string} sort The table's order now.
 * @returns {import("./dom.js").Heading}
 */
export function sortable(title, first, sort, style = "") {
  const column = first.replace("-", "");
  const direction = { [column]: "ascending", [`-${column}`]: "descending" }[sort];
  const next = !direction ? first : sort === column ? `-${column}` : column;
  return {
    title: element("a", { href: hrefWith({ sort: next, page: "" }) }, title),
    class: style,
    "aria-sort": direction ?? "none",
  };
}

/** @param {string} id */
export function setUpSearch(id) {
  let timer = 0;
  byId(id).addEventListener("input", () => {
    window.clearTimeout(timer);
    timer = window.setTimeout(() => {
      const { view, params } = currentAddress();
      goByTyping(href(view, { search: byId(id).value, sort: params.sort ?? "" }));
    }, TYPING_PAUSE_MILLISECONDS);
  });
  const followAddress = () => {
    window.clearTimeout(timer);
    byId(id).value = currentAddress().params.search ?? "";
  };
  window.addEventListener("hashchange", followAddress);
  followAddress();
}
