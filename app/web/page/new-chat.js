// A chat that has no session yet.

import { composer } from "./composer.js";
import { header } from "./conversation.js";
import { empty, fill, h } from "./dom.js";
import { NEW, add, adopt, deliver, giveBack, unsent } from "./unsent.js";
import { unstored } from "./waiting.js";

/** @import { App } from "./main.js" */
/** @import { Screen } from "./dom.js" */

/** @type {Promise<string | undefined> | undefined} */
let beginning;

/**
 * Makes the session under its first message's id, so that a repeat makes no second one.
 * @param {App} app
 */
async function begin({ client }) {
  const [{ inputId, model }] = unsent(NEW);
  try {
    const session = await client.create({ source: "web", model, request_id: inputId });
    adopt(session.id);
    deliver(session);
    // By then the conversation's screen has it, if that is wanted.
    setTimeout(() => session.close(), 1000);
    return session.id;
  } catch (error) {
    unsent(NEW).toReversed().forEach((message) => giveBack(message, error));
  } finally {
    beginning = undefined;
  }
}

/**
 * @param {App} app
 * @returns {Screen}
 */
export function newChat(app) {
  const { client, info, may } = app;
  const [picker, body] = [h("select", { "aria-label": "Model", hidden: true }), h("div", { class: "transcript" })];
  if (may("configure")) {
    const offer = (/** @type {{ models: string[] }} */ { models }) => {
      const all = new Set(info.model ? [info.model, ...models] : models);
      fill(picker, !info.model && h("option", { value: "" }, "Default model"), ...[...all].map((model) => h("option", {}, model)));
      picker.hidden = models.length < 2;
    };
    // Without the list, the gateway's own choice stands.
    client.call("model.list", {}).then(offer, () => {});
  }
  const welcome = may("chat")
    ? empty("What shall we work on?", "A reply goes on when you close this page, and is here when you come back.")
    : empty("Choose a session", "Your token lets you read, but not write.");

  async function go() {
    const waiting = unsent(NEW).map((it) => unstored(it.text).element);
    fill(body, waiting.length ? h("div", { class: "column" }, ...waiting) : welcome);
    if (!waiting.length) return;
    const id = await (beginning ??= begin(app));
    if (!id) fill(body, welcome);
    else if (element.isConnected) location.hash = `#/s/${id}`;
  }

  const model = () => (picker.hidden ? undefined : picker.value || undefined);
  const input = composer(NEW, (text, mode, files) => [add({ to: NEW, text, mode, files, model: model() }), go()], () => {});
  const title = h("h1", { tabindex: "-1" }, may("chat") ? "New chat" : "Sessions");
  const element = h("main", {}, header(h("div", { class: "heading" }, title), picker), body, may("chat") && input.element);
  void go();
  return { element, close: input.close };
}
