// Signs in, and shows the screen that the address names.

import { Client } from "../client/src/index.js";
import { conversation } from "./conversation.js";
import { button, empty, fill, h } from "./dom.js";
import { inbox } from "./inbox.js";
import { renderer } from "./markdown.js";
import { newChat } from "./new-chat.js";
import { sessions } from "./sessions.js";
import { askForToken, forgetToken, redeemCode, storedToken } from "./sign-in.js";
import { beUser } from "./unsent.js";
import { explain } from "./words.js";

/** @import { AccessScope, GatewayInfo } from "../client/types/protocol.js" */
/** @import { Screen } from "./dom.js" */

/**
 * @typedef {object} App
 * @property {Client} client
 * @property {GatewayInfo} info
 * @property {(scope: AccessScope) => boolean} may
 * @property {ReturnType<typeof renderer>} markdown
 */

/** @param {string} token */
async function run(token) {
  const client = new Client({ url: new URL("ui/api/", location.href), token });
  const banner = h("div", { class: "banner", role: "status" });
  document.body.replaceChildren(banner, empty("Connecting…", "The page goes on as soon as the gateway answers."));
  const refused = new Promise((resolve) => {
    client.subscribe(() => {
      fill(banner, client.getSnapshot() === "reconnecting" && "Reconnecting… What you type is kept.");
      if (client.getSnapshot() === "unauthorized") resolve(undefined);
    });
  });
  try {
    const info = await client.call("gateway.info", {});
    const may = (/** @type {AccessScope} */ scope) => info.scopes?.includes(scope) ?? true;
    beUser(info.user ?? "");
    const close = show({ client, info, may, markdown: renderer(token) }, banner);
    await refused;
    close();
    return "The token has expired, or is no longer valid.";
  } catch (error) {
    return explain(error);
  } finally {
    client.close();
  }
}

/**
 * @param {App} app
 * @param {HTMLElement} banner
 */
function show(app, banner) {
  const signOut = button("Sign out", () => {
    forgetToken();
    sessionStorage.clear();
    location.replace(location.pathname);
  }, "quiet");
  const side = sessions(app);
  side.element.append(h("footer", {}, h("span", { class: "muted" }, `${app.info.user ?? "admin"} · ${app.info.provider}`), signOut));
  const shell = h("div", { class: "shell" }, side.element);
  document.body.replaceChildren(banner, shell);
  /** @type {Screen | undefined} */
  let screen;
  window.onhashchange = () => {
    const [, name, id] = location.hash.split("/");
    // The new one opens its session before the old lets go, so that no approval finds nobody to ask.
    const next = name === "inbox" ? inbox(app, side) : name === "s" && id ? conversation(app, id, side.refresh) : newChat(app);
    screen?.close();
    screen?.element.remove();
    screen = next;
    shell.classList.toggle("at-home", !name);
    shell.append(next.element);
    side.refresh();
    /** @type {HTMLElement | null} */ (next.element.querySelector(matchMedia("(pointer: fine)").matches && app.may("chat") && name !== "inbox" ? "textarea" : "h1"))?.focus();
  };
  window.dispatchEvent(new HashChangeEvent("hashchange"));
  return () => {
    window.onhashchange = null;
    screen?.close();
    side.close();
  };
}

for (let problem = await redeemCode(); ; forgetToken()) {
  problem = await run(storedToken() ?? (await askForToken(problem)));
}
