// An approval or a question, with exactly what would happen.

import { button, code, diff, exact, h } from "./dom.js";

/** @import { App } from "./main.js" */
/** @import { Item } from "./dom.js" */
/** @import { Session } from "../client/src/index.js" */
/** @import { Approval, Choice } from "../client/types/protocol.js" */

/** A press that was meant for what stood here before must not answer this. */
const SETTLE_MS = 400;

/**
 * @param {App} app
 * @param {Session} session
 * @returns {Item[]}
 */
export const approvals = (app, session) =>
  (session.getSnapshot().snapshot?.approvals ?? []).map((it) => ({ key: it.approval_id, from: it.approval_id, make: () => ({ element: card(app, session, it) }) }));

/**
 * Blank space could push a part of a command out of sight.
 * @param {string} text
 */
const withoutGaps = (text) =>
  text.replace(/\s{4,}/g, (gap) => {
    const breaks = gap.split("\n").length - 1;
    return breaks > 3 ? `\n⟨${breaks - 1} blank lines⟩\n` : gap.length > 120 ? ` ⟨${gap.length} spaces⟩ ` : gap;
  });

/**
 * @param {App} app
 * @param {Session} session
 * @param {Approval} approval
 */
function card({ may }, session, approval) {
  const { approval_id, kind, summary, detail, cwd, choices, questions = [], sandboxed, tool, expires_ms } = approval;
  /** @type {Record<Choice, string>} */
  const labels = { once: "Allow", session: tool ? `Allow every ${exact(tool)} here` : "Allow in this session", deny: "Decline" };
  const fields = questions.map(({ id, text, options }) => {
    const input = h("input", { type: "text" });
    const offered = options.map((option) => button(option, () => (input.value = option), "chip"));
    return { id, input, element: h("div", { class: "question" }, h("label", {}, text, input), h("div", { class: "files" }, ...offered)) };
  });
  const answer = () => session.call("approval.respond", { approval_id, answers: Object.fromEntries(fields.map(({ id, input }) => [id, [input.value]])) });
  const buttons = [
    ...(fields.length ? [button("Answer", answer, "primary")] : []),
    ...choices.map((choice) => button(labels[choice], () => session.call("approval.respond", { approval_id, choice }), choice === "once" ? "primary" : undefined)),
  ];
  buttons.forEach((it) => (it.disabled = true));
  setTimeout(() => buttons.forEach((it) => (it.disabled = false)), SETTLE_MS);
  const lines = detail.trimEnd().split("\n").length;
  const facts = [lines > 1 && `${lines} lines`, cwd && `In ${exact(cwd)}`, sandboxed && "in the sandbox", expires_ms && `declined at ${new Date(expires_ms).toLocaleString()}`].filter(Boolean);
  const title = { command: "Run this command?", file_change: "Change these files?", tool: "Use this tool?", question: "A question" }[kind];
  return h(
    "section",
    { class: "card approval", "aria-label": "Approval" },
    h("h3", {}, title),
    kind !== "command" && h("p", {}, exact(summary)),
    detail && (kind === "file_change" ? diff(detail) : code(withoutGaps(exact(detail)))),
    facts.length > 0 && h("p", { class: "muted small" }, facts.join(" · ")),
    ...fields.map((field) => field.element),
    may("approve") ? h("div", { class: "actions" }, ...buttons) : h("p", { class: "muted" }, "Your token cannot answer this."),
  );
}
