// Why a turn went as it did.

import { button, exact, h } from "./dom.js";
import { WAITS, capital, failure, outcome } from "./words.js";

/** @import { Session } from "../client/src/index.js" */
/** @import { Event } from "../client/types/protocol.js" */

/**
 * What happened, and what about.
 * @param {Event} event
 * @param {Set<string>} stored The messages that have been told of.
 * @returns {[string, string?]}
 */
function describe({ type, payload }, stored) {
  switch (type) {
    case "input.queued": {
      const waits = payload.state === "queued" ? WAITS[payload.waiting_for] : "";
      if (stored.has(payload.input_id)) return ["Message back in the queue", waits];
      stored.add(payload.input_id);
      return ["Message stored", `“${payload.text.slice(0, 80)}” · ${waits}`];
    }
    case "input.sent":
      return ["Handed to the provider", `“${payload.text.slice(0, 80)}”`];
    case "input.accepted":
      return ["Accepted by the provider", `“${payload.text.slice(0, 80)}”`];
    case "input.rejected":
    case "input.unknown":
      return [type === "input.rejected" ? "Not delivered" : "Delivery in doubt", "failure_reason" in payload ? failure(payload) : undefined];
    case "turn.start":
      return [payload.continues ? "Turn began, going on from an earlier one" : "Turn began"];
    case "turn.notice":
      return [capital(payload.text)];
    case "approval.request":
      return ["Approval asked for", payload.summary];
    case "approval.settled": {
      const { answer } = payload;
      const what = "choice" in answer ? { once: "Allowed", session: "Allowed for the session", deny: "Declined" }[answer.choice] : "Answered";
      return [`${what} by ${answer.user ?? { client: "the admin or a local client", policy: "the policy", closed: "the end of its turn" }[answer.by]}`, payload.summary];
    }
    case "row.put": {
      const { kind, status, name, text } = payload.row;
      if (kind === "tool") return [`Call of ${name} ${{ streaming: "asked for", complete: "finished", interrupted: "stopped", error: "failed" }[status]}`, text];
      return kind === "notice" ? [text] : [kind === "reasoning" ? "Reasoning began" : "Reply began"];
    }
    case "turn.complete":
      return ["Turn ended", outcome(payload)];
    default:
      return [type];
  }
}

/**
 * @param {Session} session
 * @param {string} turn_id
 */
export async function timeline(session, turn_id) {
  const { moments } = await session.call("session.timeline", { turn_id });
  const [start, steps, stored] = [moments[0].at_ms, h("ol", { class: "timeline" }), new Set()];
  for (const { at_ms, event } of moments) {
    const [what, about] = describe(event, stored);
    const time = h("time", { datetime: new Date(at_ms).toISOString(), title: new Date(at_ms).toLocaleString() }, `+${((at_ms - start) / 1000).toFixed(3)} s`);
    steps.append(h("li", {}, time, h("div", {}, exact(what), about && h("div", { class: "muted small" }, exact(about)))));
  }
  const heading = h("div", { class: "heading" }, h("h2", {}, "Timeline"), h("span", { class: "muted small" }, `From ${new Date(start).toLocaleString()}`));
  const dialog = h("dialog", { "aria-label": "Timeline" });
  dialog.append(h("header", {}, heading, button("Close", () => dialog.close())), steps);
  dialog.onclose = () => dialog.remove();
  document.body.appendChild(dialog).showModal();
}
