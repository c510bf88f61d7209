import { button, element } from "./dom.js";
import { toast } from "./status.js";

/**
 * A text with a Copy button. `navigator.clipboard` is missing over plain HTTP, which most daemons speak.
 * @param {HTMLElement} text
 * @param {string} what
 */
export function copyable(text, what) {
  const copy = button("Copy", { class: "small", "aria-label": `Copy ${what}` }, (pressed) => {
    getSelection()?.selectAllChildren(/** @type {Element} */ (pressed.previousElementSibling));
    toast(document.execCommand("copy") ? `Copied ${what}` : "Press Ctrl+C to copy");
  });
  return element("div", { class: "copyable" }, text, copy);
}
