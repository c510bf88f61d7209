// The newest sweeps, and the devices that run them.

import { href } from "./address.js";
import { send } from "./api.js";
import { button, byId, changeSubject, code, element, note, numbers, scrolling, show, table } from "./dom.js";
import { when } from "./format.js";
import { act } from "./status.js";
import { showSweep } from "./sweep.js";
import { isUnfinished, outcomeCounts, progressOf, stateOf } from "./sweep_summary.js";

/** @typedef {import("./address.js").Params} Params */
/** @typedef {import("./reader.js").Read} Read */
/** @typedef {import("./sweep_summary.js").Sweep} Sweep */
/** @typedef {import("./format.js").Device & {id: string, kernels?: string, build?: string}} Device */

const SWEEPS_SHOWN = 30;

/** @param {Sweep} sweep */
function cancelButton({ id }) {
  return button("Cancel", { class: "small", "aria-label": `Cancel sweep ${id}` }, () =>
    act(`cancel sweep ${id}`, (purpose) =>
      send("DELETE", `v1/sweeps/${encodeURIComponent(id)}?results=false`, { purpose }),
    ),
  );
}

/**
 * @param {Sweep[]} sweeps
 * @param {string | undefined} chosen
 */
function sweepTable(sweeps, chosen) {
  if (sweeps.length === 0) return note("No sweep yet.");
  // Cancel comes before the columns whose widths change, so that it stays under the pointer.
  const rows = sweeps.map((sweep) => [
    element("a", { href: href("sweeps", { id: sweep.id }), "aria-current": `${sweep.id === chosen}` }, code(sweep.id)),
    isUnfinished(sweep) ? cancelButton(sweep) : "",
    stateOf(sweep),
    element("div", {}, outcomeCounts(sweep), progressOf(sweep)),
    when(sweep.created),
  ]);
  const headings = ["ID", "Action", "State", { title: "Problems", class: "wide line" }, numbers("Submitted")];
  return table(headings, rows, sweeps.map(({ id }) => id));
}

/** @param {Read} read */
async function showDevices(read) {
  /** @type {{devices: Device[], unusable: {runtime: string, reason: string}[]}} */
  const { devices, unusable } = await read("v1/devices", {}, 10);
  const rows = devices.map(({ id, name, arch, cus, kernels, build }) => [
    code(id),
    name,
    arch,
    `${cus}`,
    kernels ? `${kernels} ${build}` : "not in use",
  ]);
  show(
    "devices",
    scrolling(table(["Device", "Name", "Arch", numbers("CUs"), "Kernel set and build"], rows)),
    devices.some(({ kernels }) => kernels) ? "" : note("This daemon is using no device of its own."),
    ...unusable.map(({ runtime, reason }) => note(`${runtime} is unusable: ${reason}`)),
  );
}

/**
 * @param {Params} params
 * @param {Read} read
 */
export async function showSweeps(params, read) {
  /** @type {{sweeps: Sweep[]}} */
  const { sweeps } = await read("v1/sweeps", { limit: `${SWEEPS_SHOWN}` }, 0);
  show("sweep-table", sweepTable(sweeps, params.id));
  byId("sweep").hidden = !params.id;
  if (params.id) await showSweep(params, read);
  else changeSubject("sweep", {});
  await showDevices(read);
}
