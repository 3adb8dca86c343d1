// The list of sessions, and the count of those that wait for an answer.

import { button, fill, h, list } from "./dom.js";
import { age, explain } from "./words.js";

/** @import { App } from "./main.js" */
/** @import { ListedSession } from "../client/types/protocol.js" */

/** The gateway has no events about its list. */
const REFRESH_MS = 2000;
const PAGE = 50;

/** @param {App} app */
export function sessions({ client, may }) {
  const search = h("input", { type: "search", placeholder: "Search", "aria-label": "Search sessions" });
  const [items, note, count] = [h("ul"), h("p", { class: "muted note", role: "status" }), h("span", { class: "count" })];
  const toInbox = h("a", { href: "#/inbox", class: "to-inbox" }, "Approvals", count);
  const more = button("Show more", () => refresh((limit += PAGE)), "quiet");
  const element = h(
    "nav",
    { "aria-label": "Sessions" },
    h("header", {}, h("span", { class: "brand" }, "turnkeep"), may("chat") && h("a", { href: "#/new", class: "button" }, "New chat")),
    toInbox,
    search,
    h("div", { class: "scroll" }, items, note, more),
  );
  const draw = list(items);
  /** @type {Set<() => void>} */
  const listeners = new Set();
  /** @type {ListedSession[] | undefined} */
  let waiting;
  let [limit, latest, timer] = [PAGE, 0, 0];

  async function refresh(most = limit) {
    const [own, words] = [++latest, search.value.trim()];
    clearTimeout(timer);
    try {
      const [page, asking] = await Promise.all([
        client.call("session.list", { limit: most, search: words || undefined }),
        client.call("session.list", { needs_approval: true }),
      ]);
      if (own !== latest) return;
      draw(page.sessions.map((session) => ({ key: session.session_id, from: session, make: () => entry(session) })));
      fill(note, !page.sessions.length && (words ? "No session has those words." : "No sessions yet."));
      more.hidden = !page.next_page || limit >= 1000;
      waiting = asking.sessions;
      fill(count, waiting.length > 0 && `${waiting.length}${asking.next_page ? "+" : ""}`);
      document.title = waiting.length ? `(${waiting.length}) turnkeep` : "turnkeep";
      listeners.forEach((listener) => listener());
    } catch (error) {
      fill(note, explain(error));
    }
    // A search reads many journals.
    if (own === latest) timer = setTimeout(refresh, REFRESH_MS * (words || document.hidden ? 10 : 1));
  }

  more.hidden = true;
  search.oninput = () => {
    clearTimeout(timer);
    timer = setTimeout(refresh, 200);
  };
  return {
    element,
    refresh() {
      toInbox.ariaCurrent = location.hash === "#/inbox" ? "page" : null;
      void refresh();
    },
    waiting: () => waiting,
    /** @param {() => void} listener */
    subscribe(listener) {
      listeners.add(listener);
      return () => void listeners.delete(listener);
    },
    close() {
      latest++;
      clearTimeout(timer);
    },
  };
}

/** @param {ListedSession} first */
function entry(first) {
  const link = h("a", { href: `#/s/${first.session_id}` });
  const update = (/** @type {ListedSession} */ session) => {
    const state = session.has_pending_approvals ? "needs approval" : session.running ? "running" : session.has_queued_work && "queued";
    link.ariaCurrent = location.hash === link.hash ? "page" : null;
    fill(
      link,
      h("span", { class: "title" }, session.title ?? "New chat"),
      session.matching_line && h("span", { class: "title muted small" }, session.matching_line),
      h("span", { class: "muted small" }, state && h("span", { class: session.running ? "tag" : "tag warn" }, state), [age(session.updated_ms), session.owner ?? session.source].join(" · ")),
    );
  };
  update(first);
  return { element: h("li", {}, link), update };
}
