// One session's screen.

import { approvals } from "./approval.js";
import { composer } from "./composer.js";
import { button, empty, fill, follow, h, list } from "./dom.js";
import { rowView } from "./rows.js";
import { timeline } from "./timeline.js";
import { add, deliver } from "./unsent.js";
import { waiting } from "./waiting.js";
import { capital, explain, outcome } from "./words.js";

/** @import { App } from "./main.js" */
/** @import { Item, Screen } from "./dom.js" */
/** @import { Session, View } from "../client/src/index.js" */
/** @import { Snapshot } from "../client/types/protocol.js" */

/** @param {HTMLElement[]} children */
export const header = (...children) => h("header", {}, h("a", { href: "#", class: "button quiet back" }, "‹ Sessions"), ...children);

/**
 * @param {App} app
 * @param {string} id
 * @param {() => void} refreshList
 * @returns {Screen}
 */
export function conversation(app, id, refreshList) {
  const session = app.client.open(id, { watchOnly: !app.may("approve") });
  const [title, facts, rows, state] = [h("h1", { tabindex: "-1" }), h("span", { class: "muted small" }), h("div", { class: "column" }), h("p", { class: "state", role: "status" })];
  const input = composer(id, (text, mode, files) => [add({ to: id, text, mode, files }), deliver(session)], () => session.stop());
  const forkAll = button("Fork", () => fork(session));
  const element = h("main", {}, header(h("div", { class: "heading" }, title, facts), forkAll), h("div", { class: "transcript", tabindex: "0", role: "region", "aria-label": "Conversation" }, rows), state, input.element);
  const draw = list(rows);
  let listedAs = "";
  const stop = follow(session, redraw);
  function redraw() {
    const view = session.getSnapshot();
    const { snapshot, status, error, notice } = view;
    const label = (/** @type {HTMLElement} */ to, text = "") => to.textContent === text || fill(to, text);
    label(title, snapshot ? (snapshot.title ?? snapshot.submissions[0]?.text.slice(0, 80) ?? "New chat") : "Session");
    label(facts, [snapshot?.model ?? snapshot?.provider, snapshot?.owner, snapshot?.forked_from && "fork", snapshot?.cwd].filter(Boolean).join(" · "));
    label(state, error && snapshot ? `${status === "read_only" ? "Read only. " : ""}${explain(error)}` : notice && capital(notice));
    forkAll.hidden = !app.may("chat") || !snapshot;
    input.element.hidden = !app.may("chat") || status === "gone" || status === "read_only";
    input.setRunning(snapshot?.running ?? false);
    if (listedAs !== (listedAs = `${snapshot?.running} ${snapshot?.approvals.length}`)) refreshList();
    draw(items(app, session, view, (text) => [input.takeBack(text), redraw()]));
  }
  deliver(session);
  return { element, close: () => [stop(), draw([]), input.close(), session.close()] };
}

/**
 * @param {Session} session
 * @param {string} [before_turn]
 */
async function fork(session, before_turn) {
  location.hash = `#/s/${(await session.call("session.fork", { before_turn })).session_id}`;
}

/**
 * @param {App} app
 * @param {Session} session
 * @param {View} view
 * @param {(text: string) => void} takeBack
 * @returns {Item[]}
 */
function items(app, session, { snapshot, error }, takeBack) {
  const only = (/** @type {string} */ key, /** @type {() => HTMLElement} */ make) => ({ key, from: key, make: () => ({ element: make() }) });
  if (!snapshot) return [error ? only("gone", () => empty("This session cannot be opened", explain(error))) : only("loading", () => h("p", { class: "muted" }, "Loading…")), ...waiting(app, session, takeBack)];
  /** @type {Item[]} */
  const all = snapshot.next_page ? [only("earlier", () => button("Show earlier messages", () => session.loadEarlier()))] : [];
  const turns = new Map(snapshot.turns.map((turn) => [turn.turn_id, turn]));
  snapshot.messages.forEach((row, at) => {
    const next = snapshot.messages[at + 1]?.turn_id;
    all.push({ key: `row ${row.id}`, from: row, make: () => rowView(app, session, row) });
    if (next === row.turn_id) return;
    const turn = turns.get(row.turn_id);
    all.push({ key: `end ${row.turn_id}`, from: `${turn?.status} ${next}`, make: () => ({ element: turnEnd(app, session, row.turn_id, turn, next) }) });
  });
  all.push(...approvals(app, session), ...waiting(app, session, takeBack));
  return all.length ? all : [only("none", () => empty("Nothing here yet", "The first message begins the conversation."))];
}

/**
 * @param {App} app
 * @param {Session} session
 * @param {string} id
 * @param {Snapshot["turns"][number] | undefined} turn
 * @param {string | undefined} next
 */
function turnEnd({ may }, session, id, turn, next) {
  const isCut = turn?.status === "interrupted" || turn?.status === "error";
  return h(
    "div",
    { class: turn?.status === "error" ? "foot problem" : "foot" },
    turn && outcome(turn) && h("span", {}, outcome(turn)),
    may("chat") && isCut && !next && button("Continue", () => session.call("session.continue", { turn_id: id }), "quiet"),
    button("Timeline", () => timeline(session, id), "quiet"),
    may("chat") && next && button("Fork from here", () => fork(session, next), "quiet"),
  );
}
