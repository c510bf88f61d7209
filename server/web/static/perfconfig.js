// One perfconfig, with its fields' names and meanings.

import { copyable } from "./copy.js";
import { code, element, note } from "./dom.js";

/** @typedef {{spelling: string, config?: Record<string, number | boolean | string>}} Named */
/** @typedef {{name: string, value: number | boolean | string, meaning: string}} Field */

/**
 * @param {Named} named
 * @param {import("./address.js").Params} context The kernel set, the arch, and a problem or an operation and type.
 * @param {import("./reader.js").Read} read
 * @returns {Promise<Field[]>}
 */
async function fieldsOf({ spelling, config }, context, read) {
  const explain = (/** @type {string} */ perfconfig) => read("v1/explain", { ...context, perfconfig }, Infinity);
  /** @type {{fields: Field[], family: string, v2?: string}} */
  let reply = await explain(spelling);
  // Only a built-in config's v2 has its family's own names.
  if (reply.v2) reply = await explain(reply.v2);
  if (reply.family) {
    return reply.fields.map((field) =>
      field.name === "family" ? { ...field, meaning: `the ${reply.family} kernels` } : field,
    );
  }
  // `config` has the names that this config's own build gave, but they come sorted.
  const places = reply.fields.map(({ name }) => name);
  return Object.entries(config ?? {})
    .map(([name, value]) => ({ name, value, meaning: "" }))
    .sort((a, b) => places.indexOf(a.name) - places.indexOf(b.name));
}

/**
 * @param {Named} named
 * @param {import("./address.js").Params} context
 * @param {import("./reader.js").Read} read
 */
export async function perfconfigDetails(named, context, read) {
  const fields = (await fieldsOf(named, context, read)).map(({ name, value, meaning }) =>
    element(
      "li",
      {},
      code(`${name}=`, element("b", {}, `${value}`)),
      element("span", { class: "quiet" }, ` ${meaning}`),
    ),
  );
  return [
    copyable(code(named.spelling), "the perfconfig"),
    fields.length > 0
      ? element("ul", { class: "fields", "aria-label": "Fields" }, ...fields)
      : note("Its runner gave no names for the fields."),
  ];
}
