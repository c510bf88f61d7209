// Builds the page from nodes, never from markup, so that names and reasons from runners stay text.

/** @typedef {Node | string} Content */
/** @typedef {{title: Content, class?: string, "aria-sort"?: string}} Heading */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string>} attributes
 * @param {Content[]} children
 */
export function element(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement & {value: string}} */ (document.getElementById(id));
}

/** @param {Content[]} content */
export const note = (...content) => element("p", { class: "note" }, ...content);

/** @param {Content[]} content */
export const code = (...content) => element("code", {}, ...content);

/**
 * @param {string} text
 * @param {"good" | "bad" | "quiet" | "winner"} style
 */
export const badge = (text, style) => element("span", { class: `badge ${style}` }, text);

/** @param {Content[]} content */
export const scrolling = (...content) => element("div", { class: "scroll" }, ...content);

/**
 * A double click counts once.
 * @param {string} label
 * @param {Record<string, string>} attributes
 * @param {(pressed: HTMLElement) => void} action
 */
export function button(label, attributes, action) {
  const node = element("button", { type: "button", ...attributes }, label);
  node.onclick = (event) => {
    if (event.detail <= 1) action(/** @type {HTMLElement} */ (event.currentTarget));
  };
  return node;
}

/**
 * @param {string} label
 * @param {string} id
 * @param {string[][]} options Each is a value and its text.
 * @param {string} chosen
 * @param {(value: string) => void} action
 */
export function choice(label, id, options, chosen, action) {
  const node = element("select", { id }, ...options.map(([value, text]) => element("option", { value }, text)));
  node.value = chosen;
  node.onchange = () => action(byId(id).value);
  return element("label", {}, `${label} `, node);
}

/** @param {string} title */
export const numbers = (title) => ({ title, class: "number" });

/**
 * @param {(string | Heading)[]} headings A heading's class is its whole column's.
 * @param {Content[][]} rows
 * @param {string[]} keys They name the rows, so that each keeps its nodes when others come and go.
 */
export function table(headings, rows, keys = []) {
  const columns = headings.map((heading) => (typeof heading === "string" ? { title: heading } : heading));
  const head = columns.map(({ title, ...attributes }) => element("th", { scope: "col", ...attributes }, title));
  const body = rows.map((row, index) =>
    element(
      "tr",
      { "data-key": keys[index] ?? "" },
      ...row.map((cell, column) => element("td", { class: head[column].className }, cell)),
    ),
  );
  return element("table", {}, element("thead", {}, element("tr", {}, ...head)), element("tbody", {}, ...body));
}

/** @param {Node} node */
const identityOf = (node) =>
  node instanceof Element ? `${node.nodeName} ${node.id} ${node.getAttribute("data-key")}` : node.nodeName;

/**
 * @param {Node} old
 * @param {Node} fresh
 */
function update(old, fresh) {
  if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
  if (!(old instanceof Element && fresh instanceof Element)) return;
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) {
    // The content security policy refuses a style that is set as an attribute.
    if (name === "style" && old instanceof HTMLElement) old.style.cssText = value;
    else if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  if (old instanceof HTMLElement && fresh instanceof HTMLElement) {
    old.onclick = fresh.onclick;
    old.onchange = fresh.onchange;
  }
  const chosen = fresh instanceof HTMLSelectElement ? fresh.value : "";
  updateChildren(old, fresh);
  if (old instanceof HTMLSelectElement && old.value !== chosen) old.value = chosen;
}

/**
 * @param {Node} old
 * @param {Node} fresh
 */
function updateChildren(old, fresh) {
  const unused = new Set(old.childNodes);
  const children = [...fresh.childNodes].map((child) => {
    const kept = [...unused].find((node) => identityOf(node) === identityOf(child));
    if (!kept) return child;
    unused.delete(kept);
    update(kept, child);
    return kept;
  });
  for (const node of unused) node.remove();
  children.forEach((child, index) => {
    if (old.childNodes[index] !== child) old.insertBefore(child, old.childNodes[index] ?? null);
  });
}

/**
 * Changes a container's nodes in place, which keeps the focus, a selection and an open menu.
 * @param {string} id
 * @param {Content[]} content
 */
export function show(id, ...content) {
  updateChildren(byId(id), element("div", {}, ...content));
}

/**
 * Notes what a container is about, and returns whether that is new.
 * @param {string} id
 * @param {object} subject
 */
export function changeSubject(id, subject) {
  const { dataset } = byId(id);
  const isNew = dataset.subject !== JSON.stringify(subject);
  dataset.subject = JSON.stringify(subject);
  return isNew;
}

/**
 * What a container shows of another subject goes now, not when the reply comes.
 * @param {string} id
 * @param {object} subject
 */
export function expect(id, subject) {
  if (changeSubject(id, subject)) show(id, note("Loading…"));
}

/**
 * Brings a panel into sight, and gives it the keyboard's focus.
 * @param {string} id
 */
export function reveal(id) {
  byId(id).hidden = false;
  byId(id).focus({ preventScroll: true });
  byId(id).scrollIntoView();
}
