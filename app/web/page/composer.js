// Where a message is written.

import { button, exact, fill, h } from "./dom.js";
import { composers, draft } from "./unsent.js";

/** @import { Mode } from "../client/types/protocol.js" */

/**
 * @param {string} to
 * @param {(text: string, mode: Mode, files: File[]) => void} send
 * @param {() => unknown} stop
 */
export function composer(to, send, stop) {
  const text = h("textarea", { rows: "1", "aria-label": "Message", placeholder: "Write a message" });
  const [picker, chips] = [h("input", { type: "file", multiple: true, hidden: true }), h("div", { class: "files" })];
  /** @type {File[]} */
  let files = [];

  /** @param {File[]} next */
  function attach(next) {
    files = next;
    fill(chips, ...files.map((file) => button(`Remove ${exact(file.name)}`, () => attach(files.filter((it) => it !== file)), "chip")));
  }

  /** @param {string} value */
  function write(value) {
    text.value = value;
    draft.set(to, value);
  }

  /** @param {string} earlier */
  const takeBack = (earlier) => write([earlier, text.value].filter(Boolean).join("\n\n"));

  /** @param {Mode} mode */
  function submit(mode) {
    const [typed, attached] = [text.value, files];
    if (!typed.trim() && !attached.length) return;
    write("");
    attach([]);
    text.focus();
    send(typed, mode, attached);
  }

  const [sender, queuer, stopper] = [button("Send", () => submit("steer"), "primary"), button("Queue", () => submit("queue")), button("Stop", stop)];
  text.value = draft.get(to);
  text.oninput = () => draft.set(to, text.value);
  text.onkeydown = (event) => {
    // A phone's Enter is its only way to a new line.
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || !matchMedia("(pointer: fine)").matches) return;
    event.preventDefault();
    submit(event.altKey ? "queue" : "steer");
  };
  text.onpaste = (event) => attach([...files, ...(event.clipboardData?.files ?? [])]);
  picker.onchange = () => {
    attach([...files, ...(picker.files ?? [])]);
    picker.value = "";
  };
  const actions = h("div", { class: "actions" }, button("Attach", () => picker.click(), "quiet"), h("span", { class: "grow" }), stopper, queuer, sender);
  /** @param {boolean} isRunning */
  function setRunning(isRunning) {
    stopper.hidden = queuer.hidden = !isRunning;
    if (sender.textContent !== (isRunning ? "Steer" : "Send")) sender.textContent = isRunning ? "Steer" : "Send";
  }
  setRunning(false);
  /** @type {(earlier: string, attached: File[]) => void} */
  const restore = (earlier, attached) => [takeBack(earlier), attach([...attached, ...files])];
  composers.set(to, restore);
  const close = () => composers.get(to) === restore && composers.delete(to);
  return { element: h("div", { class: "composer" }, chips, text, picker, actions), takeBack, setRunning, close };
}
