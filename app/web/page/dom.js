// Elements are built from nodes and text, never from markup.

import { explain } from "./words.js";

/** @typedef {Node | string | false | null | undefined} Child */

/**
 * A screen, or a part of one that follows something.
 * @typedef {{ element: HTMLElement, close: () => void }} Screen
 */

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {Record<string, string | boolean | undefined>} attributes
 * @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== undefined && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  fill(element, ...children);
  return element;
}

/**
 * @param {Element} element
 * @param {Child[]} children
 */
export function fill(element, ...children) {
  element.replaceChildren(...children.flatMap((child) => child || []));
}

/**
 * It takes no second press while its action runs, and a failure is shown.
 * @param {string} label
 * @param {() => unknown} action
 * @param {string} [style]
 */
export function button(label, action, style) {
  const element = h("button", { type: "button", class: style }, label);
  element.onclick = async () => {
    if (element.ariaBusy) return;
    element.ariaBusy = "true";
    await Promise.resolve().then(action).catch(complain);
    element.ariaBusy = null;
  };
  return element;
}

/** @param {unknown} error */
export function complain(error) {
  document.querySelector(".toast")?.remove();
  const toast = h("div", { class: "toast", role: "alert" }, h("span", {}, explain(error)));
  toast.append(button("Dismiss", () => toast.remove()));
  document.body.append(toast);
}

/**
 * @param {string} title
 * @param {string} text
 */
export const empty = (title, text) => h("div", { class: "empty" }, h("h2", {}, title), h("p", {}, text));

/**
 * A text with nothing hidden in it: what would not show, or would reorder it, is spelt out.
 * @param {string} text
 */
export const exact = (text) =>
  text.replace(/(?![\n\t])[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, (char) => `⟨U+${char.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0")}⟩`);

/** @param {string} text */
export const code = (text) => h("pre", { tabindex: "0" }, text);

/** @param {string} text */
export function diff(text) {
  /** @type {Record<string, string>} */
  const styles = { "+": "added", "-": "removed", "@": "muted" };
  const element = h("pre", { class: "diff", tabindex: "0" });
  for (const line of text.replace(/\n$/, "").split("\n")) {
    element.append(h("span", { class: /^(--- a|\+\+\+ b)\//.test(line) ? "muted" : styles[line[0]] }, exact(line), "\n"));
  }
  return element;
}

/**
 * An item of a list: its key, what it was made from, and how to make it. With `update`, it is kept when that changes,
 * and `tick` is called at every drawing.
 * @typedef {{ key: string, from: unknown, make: () => Made }} Item
 * @typedef {{ element: HTMLElement, update?: (from: any) => void, tick?: () => void, close?: () => void }} Made
 */

/**
 * Gives a function that makes `parent` show its items. What did not change keeps its focus and its selection.
 * @param {HTMLElement} parent
 */
export function list(parent) {
  /** @type {Map<string, Made & { from: unknown }>} */
  let shown = new Map();
  return (/** @type {Item[]} */ items) => {
    const [before, focused] = [shown, document.activeElement];
    shown = new Map();
    for (const { key, from, make } of items) {
      const old = before.get(key);
      if (old && old.from !== from) old.update?.(from);
      const made = old && (old.from === from || old.update) ? old : make();
      made.tick?.();
      shown.set(key, Object.assign(made, { from }));
    }
    for (const [key, old] of before) {
      if (shown.get(key) === old) continue;
      old.element.remove();
      old.close?.();
    }
    let next = parent.firstChild;
    for (const { element } of shown.values()) {
      if (element === next) next = element.nextSibling;
      else parent.insertBefore(element, next);
    }
    if (focused instanceof HTMLElement && focused !== document.activeElement) focused.focus({ preventScroll: true });
  };
}

/**
 * Draws at once, and then once a frame at most, however many changes come.
 * @param {{ subscribe: (listener: () => void) => () => void }} store
 * @param {() => void} draw
 */
export function follow(store, draw) {
  let frame = 0;
  const stop = store.subscribe(() => {
    frame ||= requestAnimationFrame(() => {
      frame = 0;
      draw();
    });
  });
  draw();
  return () => {
    stop();
    cancelAnimationFrame(frame);
  };
}
