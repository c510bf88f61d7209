// Shows the view that the URL names, and keeps it up to date.

import { currentAddress, href } from "./address.js";
import { byId } from "./dom.js";
import { setUpSearch } from "./listing.js";
import { showLists } from "./lists.js";
import { showMisses } from "./misses.js";
import { forgetReplies, reader } from "./reader.js";
import { showResults } from "./results.js";
import { causeOf, checkHealth, clearAlert, reportView } from "./status.js";
import { setUpSweepForm } from "./sweep_form.js";
import { showSweeps } from "./sweeps.js";
import { isAskingForToken, setUpToken } from "./token.js";

const REFRESH_MILLISECONDS = 1000;
const SLOW_MILLISECONDS = 4000;

/** @type {Record<string, typeof showResults>} */
const views = { results: showResults, sweeps: showSweeps, lists: showLists, misses: showMisses };

let openView = "";
/** @type {AbortController | null} */
let loading = null;

async function load(isRefresh = false) {
  loading?.abort();
  const mine = (loading = new AbortController());
  const view = byId(`${openView}-view`);
  if (!isRefresh) view.ariaBusy = "true";
  const watch = window.setInterval(() => {
    if (loading === mine) reportView(`the daemon ${isAskingForToken() ? "wants its token" : "is slow to answer"}`);
  }, SLOW_MILLISECONDS);
  const cause = await views[openView](currentAddress().params, reader(mine.signal, isRefresh)).then(() => "", causeOf);
  window.clearInterval(watch);
  if (loading !== mine) return;
  loading = null;
  view.ariaBusy = "false";
  reportView(cause);
}

function reload() {
  forgetReplies();
  load();
}

function followAddress() {
  if (!Object.hasOwn(views, currentAddress().view)) history.replaceState(null, "", href("results"));
  const { view } = currentAddress();
  if (view === openView) return load();
  openView = view;
  for (const name of Object.keys(views)) byId(`${name}-view`).hidden = name !== view;
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.getAttribute("href") === href(view) ? "page" : "false";
    if (link.ariaCurrent === "page") document.title = `${link.textContent} · tiletune`;
  }
  clearAlert();
  return reload();
}

async function keepUpToDate() {
  if (!document.hidden) {
    if (await checkHealth()) reload();
    else if (!loading) load(true);
  }
  setTimeout(keepUpToDate, REFRESH_MILLISECONDS);
}

// The header covers the top of the page, and its height changes with its notices.
new ResizeObserver(([{ target }]) => {
  document.documentElement.style.scrollPaddingTop = `${target.clientHeight + 17}px`;
}).observe(byId("top"));

setUpToken();
setUpSweepForm();
setUpSearch("search");
setUpSearch("miss-search");
byId("alert-close").addEventListener("click", clearAlert);
window.addEventListener("hashchange", followAddress);
window.addEventListener("acted", reload);
followAddress();
setTimeout(keepUpToDate, REFRESH_MILLISECONDS);
