// The rows of a transcript.

import { button, code, complain, diff, exact, fill, h } from "./dom.js";

/** @import { App } from "./main.js" */
/** @import { Made } from "./dom.js" */
/** @import { Session } from "../client/src/index.js" */
/** @import { Attachment, Row } from "../client/types/protocol.js" */

/** A terminal's colours and movements. */
const ESCAPES = new RegExp(`${String.fromCharCode(27)}(\\[[0-?]*[ -/]*[@-~]|\\][^${String.fromCharCode(7, 27)}]*.?)|\r`, "g");

/**
 * @param {App} app
 * @param {Session} session
 * @param {Row} row
 * @returns {Made}
 */
export function rowView(app, session, row) {
  if (row.kind === "tool") return call(session, row);
  if (row.kind === "notice") return { element: h("p", { class: "notice" }, row.text) };
  if (row.kind === "user") {
    const files = attachments(session, row.attachments);
    return { ...files, element: h("article", { class: "user", "aria-label": "From the user" }, files.element, h("div", { class: "plain" }, row.text)) };
  }
  const body = h("div", { class: "markdown" });
  const show = app.markdown(body);
  const update = (/** @type {Row} */ { text, status }) => show(text, status !== "streaming");
  update(row);
  if (row.kind === "reasoning") return { element: h("details", { class: "reasoning" }, h("summary", {}, "Reasoning"), body), update };
  return { element: h("article", { "aria-label": "Reply" }, body), update };
}

/**
 * @param {Session} session
 * @param {Attachment[]} [all]
 */
function attachments(session, all = []) {
  /** @type {string[]} */
  const urls = [];
  const urlOf = (/** @type {Blob} */ blob) => urls[urls.push(URL.createObjectURL(blob)) - 1];
  const shown = all.map(({ digest, media_type, name }) => {
    if (!media_type.startsWith("image/")) {
      // Opened in a tab, it would have this page's origin.
      const save = async () => h("a", { href: urlOf(new Blob([await session.readFile(digest)], { type: "application/octet-stream" })), download: name ?? "file" }).click();
      return button(exact(name ?? media_type), save, "chip");
    }
    const image = h("img", { alt: name ?? "An attached image" });
    const watcher = new IntersectionObserver((entries) => {
      if (!entries.some((entry) => entry.isIntersecting)) return;
      watcher.disconnect();
      session.readFile(digest).then((blob) => (image.src = urlOf(blob)), complain);
    });
    watcher.observe(image);
    return image;
  });
  return { element: h("div", { class: "files" }, ...shown), close: () => urls.forEach((url) => URL.revokeObjectURL(url)) };
}

/**
 * @param {Session} session
 * @param {Row} first
 * @returns {Made}
 */
function call(session, first) {
  const [summary, body, live] = [h("summary"), h("div"), code("")];
  live.hidden = true;
  const details = h("details", { class: "call" }, summary, body, live);
  const element = h("div", {}, details);
  let [row, files] = [first, attachments(session)];

  function draw() {
    const { approvals = [], executions = [] } = session.getSnapshot().snapshot ?? {};
    const isAsking = approvals.some((it) => it.row_id === row.id);
    const state = isAsking ? "waits" : { streaming: "running", complete: "done", interrupted: "stopped", error: "failed" }[row.status];
    const output = session.getSnapshot().output[executions.find((it) => it.row_id === row.id)?.execution_id ?? ""];
    if (summary.dataset.shown !== state + row.text) {
      summary.dataset.shown = state + row.text;
      fill(summary, h("span", { class: "name" }, exact(row.name ?? "")), h("code", {}, exact(row.text.startsWith(`${row.name} `) ? row.text.slice(`${row.name} `.length) : row.text)), h("span", { class: `tag ${state}` }, state));
    }
    if (output && live.hidden) details.open = true;
    live.hidden = !output;
    if (output && live.dataset.length !== `${output.length} ${output.slice(-40)}`) {
      live.dataset.length = `${output.length} ${output.slice(-40)}`;
      live.textContent = output.replace(ESCAPES, "");
      live.scrollTop = live.scrollHeight;
    }
  }

  /** @param {Row} next */
  function update(next) {
    if (next.attachments?.length && !files.element.isConnected) element.append((files = attachments(session, next.attachments)).element);
    if (next.diff && (next === first || !row.diff)) details.open = true;
    row = next;
    const input = !row.execution_id && !row.diff && code(exact(JSON.stringify(row.arguments, null, 2)));
    const result = row.diff ? diff(row.diff) : row.result && code(row.result.replace(ESCAPES, ""));
    fill(body, row.text.length > 60 && row.execution_id && code(exact(row.text)), input, result);
    draw();
  }

  update(first);
  return { element, update, tick: draw, close: () => files.close() };
}
