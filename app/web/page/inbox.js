// The approvals that wait, in every session.

import { approvals } from "./approval.js";
import { header } from "./conversation.js";
import { empty, follow, h, list } from "./dom.js";

/** @import { App } from "./main.js" */
/** @import { Screen } from "./dom.js" */
/** @import { ListedSession } from "../client/types/protocol.js" */

/**
 * @param {App} app
 * @param {ReturnType<typeof import("./sessions.js").sessions>} sessions
 * @returns {Screen}
 */
export function inbox(app, sessions) {
  const column = h("div", { class: "column" });
  const draw = list(column);
  const none = { key: "", from: "", make: () => ({ element: empty("Nothing waits for you", "A command or an edit that needs approval appears here, from any session.") }) };
  const stop = follow(sessions, () => {
    // The oldest first, so that a new one never moves what is under the pointer.
    const groups = sessions.waiting()?.toReversed().map((it) => ({ key: it.session_id, from: it.session_id, make: () => group(app, it, sessions.refresh) }));
    draw(groups?.length === 0 ? [none] : (groups ?? []));
  });
  const element = h("main", {}, header(h("div", { class: "heading" }, h("h1", { tabindex: "-1" }, "Approvals"))), h("div", { class: "scroll" }, column));
  return { element, close: () => [stop(), draw([])] };
}

/**
 * @param {App} app
 * @param {ListedSession} listed
 * @param {() => void} refresh
 */
function group(app, { session_id, title, owner }, refresh) {
  const session = app.client.open(session_id, { watchOnly: !app.may("approve") });
  const cards = h("div", { class: "stack" });
  const draw = list(cards);
  const stop = follow(session, () => {
    const hadSome = cards.hasChildNodes();
    draw(approvals(app, session));
    if (hadSome && !cards.hasChildNodes()) refresh();
  });
  const heading = h("h2", {}, h("a", { href: `#/s/${session_id}` }, title ?? session_id), owner && h("span", { class: "muted small" }, ` ${owner}`));
  return { element: h("section", { class: "group" }, heading, cards), close: () => [stop(), session.close()] };
}
