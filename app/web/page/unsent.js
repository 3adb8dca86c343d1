// What was typed or sent here and is not stored yet. Its text outlasts a reload.

import { freshId } from "../client/src/index.js";
import { complain } from "./dom.js";

/** @import { Session } from "../client/src/index.js" */
/** @import { Mode } from "../client/types/protocol.js" */

/**
 * `to` is a session's id, or `NEW`.
 * @typedef {{ to: string, inputId: string, text: string, mode: Mode, files: File[], model?: string }} Message
 */

export const NEW = "new";

/** @type {Message[]} */
let messages = [];
let user = "";

/**
 * The composers on the screen, which take a text back at once.
 * @type {Map<string, (text: string, files: File[]) => void>}
 */
export const composers = new Map();

/**
 * @param {string} key
 * @param {string} value
 */
function keep(key, value) {
  try {
    sessionStorage.setItem(JSON.stringify([user, key]), value);
  } catch {
    // A text too large for the storage is still on the screen.
  }
}

/** @param {string} key */
const kept = (key) => sessionStorage.getItem(JSON.stringify([user, key])) ?? "";

/** @param {Message[]} next */
function store(next) {
  messages = next;
  keep("unsent", JSON.stringify(messages.filter((it) => !it.files.length)));
}

/**
 * Another user can sign in on the same tab, and has drafts of their own.
 * @param {string} name
 */
export function beUser(name) {
  user = name;
  messages = JSON.parse(kept("unsent") || "[]");
}

export const draft = {
  get: (/** @type {string} */ to) => kept(`draft ${to}`),
  set: (/** @type {string} */ to, /** @type {string} */ text) => keep(`draft ${to}`, text),
};

/** @param {string} to */
export const unsent = (to) => messages.filter((it) => it.to === to);

/** @param {Omit<Message, "inputId">} message */
export const add = (message) => store([...messages, { ...message, inputId: freshId() }]);

/**
 * Gives a new chat's messages, and its draft, to the session that it has become.
 * @param {string} to
 */
export function adopt(to) {
  store(messages.map((it) => (it.to === NEW ? { ...it, to } : it)));
  draft.set(to, draft.get(NEW));
  draft.set(NEW, "");
}

/**
 * @param {Message} message
 * @param {unknown} error
 */
export function giveBack({ to, inputId, text, files }, error) {
  if (!messages.some((it) => it.inputId === inputId)) return;
  store(messages.filter((it) => it.inputId !== inputId));
  const composer = composers.get(to);
  if (composer) composer(text, files);
  else draft.set(to, [text, draft.get(to)].filter(Boolean).join("\n\n"));
  complain(error);
}

/**
 * Each goes under its id, and so at most once.
 * @param {Session} session
 */
export function deliver(session) {
  for (const message of unsent(session.id)) {
    if (session.getSnapshot().outbox.some((it) => it.inputId === message.inputId)) continue;
    session.send(message.text, message).then(
      () => store(messages.filter((it) => it.inputId !== message.inputId)),
      // After a new sign-in it goes again.
      (error) => error.reason === "unauthorized" || giveBack(message, error),
    );
  }
}
