// The messages that are not in the transcript, and why.

import { button, h } from "./dom.js";
import { timeline } from "./timeline.js";
import { WAITS, failure } from "./words.js";

/** @import { App } from "./main.js" */
/** @import { Child, Item } from "./dom.js" */
/** @import { Session } from "../client/src/index.js" */
/** @import { Receipt } from "../client/types/protocol.js" */

/**
 * These are in the composer again.
 * @type {Set<string>}
 */
const takenBack = new Set();

/** @param {string} text */
export const unstored = (text) => bubble(text, "Not stored yet. It goes as soon as the gateway answers");

/**
 * @param {App} app
 * @param {Session} session
 * @param {(text: string) => void} takeBack
 * @returns {Item[]}
 */
export function waiting(app, session, takeBack) {
  const { snapshot, outbox } = session.getSnapshot();
  const receipts = snapshot?.submissions ?? [];
  const lastAccepted = receipts.findLastIndex((it) => it.state === "accepted");
  const isShown = (/** @type {Receipt} */ it, /** @type {number} */ at) =>
    it.state !== "accepted" && !it.resent_as && !it.dismissed && (it.state !== "rejected" || (at > lastAccepted && !takenBack.has(it.input_id)));
  const unsent = outbox.filter(({ inputId }) => !receipts.some((it) => it.input_id === inputId));
  return [
    ...receipts.filter(isShown).map((it) => ({ key: it.input_id, from: it, make: () => stored(app, session, it, takeBack) })),
    ...unsent.map((it) => ({ key: it.inputId, from: it, make: () => unstored(it.text) })),
  ];
}

/**
 * @param {App} app
 * @param {Session} session
 * @param {Receipt} receipt
 * @param {(text: string) => void} takeBack
 */
function stored({ may }, session, receipt, takeBack) {
  const { input_id } = receipt;
  const text = [receipt.text, ...(receipt.attachments ?? []).map((it) => `[${it.name ?? it.media_type}]`)].join(" ");
  const act = (/** @type {string} */ label, /** @type {() => unknown} */ action) => may("chat") && button(label, action, "quiet");
  const why = button("Timeline", () => timeline(session, input_id), "quiet");
  const back = act("Take back", async () => {
    const { state } = receipt.state === "queued" ? await session.call("prompt.cancel", { input_id }) : receipt;
    if (state !== "rejected") throw new Error("it has been sent already");
    takenBack.add(input_id);
    takeBack(receipt.text);
  });
  switch (receipt.state) {
    case "queued":
      return bubble(text, WAITS[receipt.waiting_for], back);
    case "rejected":
      return bubble(text, receipt.failure_reason ? `Not delivered · ${failure(receipt)}` : "Withdrawn", act("Retry", () => session.call("prompt.retry", { input_id })), back, why);
    case "unknown":
      return bubble(
        text,
        "It may or may not have arrived, so sending it again could repeat its work",
        act("Send again", () => session.call("prompt.resolve", { input_id, action: "resend" })),
        act("Dismiss", () => session.call("prompt.resolve", { input_id, action: "dismiss" })),
        why,
      );
    default:
      return bubble(text, "Handed to the provider");
  }
}

/**
 * @param {string} text
 * @param {string} state
 * @param {Child[]} actions
 */
function bubble(text, state, ...actions) {
  const foot = h("div", { class: "foot" }, h("span", {}, state), ...actions);
  return { element: h("article", { class: "user pending", "aria-label": "Waiting message" }, h("div", { class: "plain" }, text), foot) };
}
