// One session, kept up to date through lost connections.

import { GatewayError, backOff } from "./connection.js";
import { hex, pass, read } from "./files.js";
import { Output } from "./output.js";
import { apply } from "./snapshot.js";

/** @import { Connection } from "./connection.js" */
/** @import { Client } from "./index.js" */
/** @import { Detached, Event, Methods, Mode, Receipt, Snapshot, ToolRequest } from "../types/protocol.js" */

/**
 * @typedef {object} Tool
 * @property {string} [description]
 * @property {Record<string, unknown>} [parameters] A JSON Schema.
 * @property {(args: Record<string, unknown>, call: { callKey: string }) => unknown} run
 */

/**
 * @typedef {object} SessionOptions
 * @property {Record<string, Tool>} [tools]
 * @property {boolean} [watchOnly] Whether it is nobody to ask for an approval.
 */

/**
 * @typedef {object} SendOptions
 * @property {Mode} [mode]
 * @property {(Blob & { name?: string })[]} [files]
 * @property {string} [inputId] Give the same again to repeat a message safely, as after a reload.
 */

/**
 * @typedef {object} View
 * @property {"loading" | "live" | "reconnecting" | "read_only" | "gone"} status
 * @property {Snapshot} [snapshot]
 * @property {GatewayError} [error]
 * @property {{ inputId: string, text: string, mode?: Mode }[]} outbox
 * @property {Record<string, string>} output
 * @property {string} [notice]
 */

const PASSING = ["storage_unavailable", "rate_limited", "queue_full", "session_locked"];

export const freshId = () => hex(crypto.getRandomValues(new Uint8Array(12)));

export class Session {
  /** @type {View} */
  #view = { status: "loading", outbox: [], output: {} };
  /** @type {Set<() => void>} */
  #listeners = new Set();
  /** @type {Set<string>} */
  #begunCalls = new Set();
  /** @type {Map<string, Output>} */
  #outputs = new Map();
  /** @type {Promise<unknown>} */
  #lastSend = Promise.resolve();
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #timer;
  #failures = 0;
  /** Only the latest resume counts, and no event before its answer. */
  #attempt = 0;
  #isSubscribed = false;
  #client;
  #connection;
  #release;

  /**
   * Made by `Client.open` and `Client.create`.
   * @param {Client} client
   * @param {Connection} connection
   * @param {string} id
   * @param {() => boolean} release Says whether that was the last user.
   */
  constructor(client, connection, id, release) {
    this.id = id;
    /** @type {SessionOptions} */
    this.options = {};
    this.#client = client;
    this.#connection = connection;
    this.#release = release;
  }

  /** @type {(listener: () => void) => () => void} */
  subscribe = (listener) => {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  };

  /** @type {() => View} */
  getSnapshot = () => this.#view;

  /**
   * @template {keyof Methods} M
   * @param {M} method
   * @param {Omit<Methods[M]["params"], "session_id">} params
   * @returns {Promise<Methods[M]["result"]>}
   */
  call(method, params) {
    return this.#client.call(method, /** @type {Methods[M]["params"]} */ ({ ...params, session_id: this.id }));
  }

  /**
   * Gives the receipt, once the message is stored. Messages arrive in the order of the calls.
   * @param {string} text
   * @param {SendOptions} [options]
   * @returns {Promise<Receipt>}
   */
  send(text, { mode, files = [], inputId = freshId() } = {}) {
    this.#change({ outbox: [...this.#view.outbox, { inputId, text, mode }] });
    const sent = this.#lastSend
      .then(async () => {
        const params = { text, mode, input_id: inputId, attachments: await pass(this, files) };
        return this.#insist(() => this.call("prompt.submit", params));
      })
      .finally(() => this.#change({ outbox: this.#view.outbox.filter((it) => it.inputId !== inputId) }));
    this.#lastSend = sent.catch(() => {});
    return sent;
  }

  /**
   * Sends a message as a turn of its own, and gives the reply's text.
   * @param {string} text
   * @param {Omit<SendOptions, "mode">} [options]
   * @returns {Promise<string>}
   */
  async ask(text, options) {
    const stored = await this.send(text, { ...options, mode: "queue" });
    for (;;) {
      const { snapshot, error } = this.#view;
      const receipt = snapshot?.submissions.find((it) => it.input_id === stored.input_id) ?? stored;
      if (receipt.state === "rejected" || receipt.state === "unknown") {
        throw new GatewayError(receipt.failure_reason ?? receipt.state, receipt.cause ?? `the message is ${receipt.state}`);
      }
      // A repeated id can be of a turn that is older than the rows here.
      const isOld = stored.state === "accepted" && snapshot?.next_page && !snapshot.running && !snapshot.turns.some((it) => it.turn_id === stored.turn_id);
      const source = isOld ? await this.call("session.snapshot", {}) : snapshot;
      const turn = source?.turns.find((it) => receipt.state === "accepted" && it.turn_id === receipt.turn_id);
      if (source && turn?.status === "complete") {
        return source.messages.filter((row) => row.turn_id === turn.turn_id && row.kind === "assistant").map((row) => row.text).join("\n\n");
      }
      if (turn && turn.status !== "running") throw new GatewayError(turn.failure_reason ?? turn.status, turn.cause ?? "the turn did not finish");
      if (error && error.reason !== "session_locked") throw error;
      if (this.#view.snapshot === snapshot) await this.#nextChange();
    }
  }

  /** Stops the running turn, and withdraws the messages that wait. */
  async stop() {
    const { outbox, snapshot } = this.#view;
    // It must not overtake a message that was sent before it.
    await this.#lastSend;
    return this.call("session.interrupt", { turn_id: outbox.length ? null : snapshot?.live_turn_id });
  }

  /** Puts the page of rows before the first into the snapshot. */
  async loadEarlier() {
    const page = this.#view.snapshot?.next_page;
    if (!page) return;
    const { messages, next_page } = await this.call("session.messages", { page });
    const { snapshot } = this.#view;
    if (snapshot?.next_page === page) this.#change({ snapshot: { ...snapshot, next_page, messages: [...messages, ...snapshot.messages] } });
  }

  /** @param {string} digest */
  readFile(digest) {
    return read(this, digest);
  }

  /** Stops following it. Its turn goes on. */
  close() {
    if (!this.#release()) return;
    this.#end(new GatewayError("closed", "the session was closed"));
    if (this.#connection.status === "open") this.call("session.detach", {}).catch(() => {});
  }

  /** For the client: the connection has come or gone. */
  sync() {
    const { status } = this.#connection;
    const attempt = this.#pause();
    if (this.#view.status === "gone") return;
    if (status === "closed" || status === "unauthorized") return this.#end(this.#connection.endError());
    if (status !== "open") return this.#change({ status: this.#view.snapshot ? "reconnecting" : "loading" });
    const params = { session_id: this.id, cursor: this.#view.snapshot?.cursor, watch_only: this.options.watchOnly };
    this.#connection.request(
      "session.resume",
      params,
      (result) => {
        if (attempt !== this.#attempt) return;
        [this.#isSubscribed, this.#failures] = [true, 0];
        this.#change({ status: "live", error: undefined, ...(result.resumed ? {} : { snapshot: result }) });
        this.#view.snapshot?.executions.forEach((it) => this.#output(it.execution_id).catchUp());
        this.#view.snapshot?.tool_requests?.forEach((request) => this.#run(request));
      },
      (error) => attempt === this.#attempt && this.#onRefusal(error),
    );
  }

  /**
   * For the client: an event of this session.
   * @param {Event | Detached} event
   */
  take(event) {
    const { snapshot, notice } = this.#view;
    if (!this.#isSubscribed || !snapshot) return;
    switch (event.type) {
      case "session.detached":
        this.#change({ status: "reconnecting" });
        return this.#syncLater();
      case "session.deleted":
        return this.#end(new GatewayError("not_found", "the session was deleted"));
      case "execution.output":
        return this.#output(event.payload.execution_id).take(event.payload);
      case "execution.exit":
        this.#outputs.delete(event.payload.execution_id);
        this.#showOutput();
        break;
      case "tool.request":
        void this.#run(event.payload);
    }
    const latest = event.type === "turn.notice" ? event.payload.text : event.type.startsWith("input.") ? notice : undefined;
    this.#change({ snapshot: apply(snapshot, event), notice: latest });
  }

  /** @param {GatewayError} error */
  #onRefusal(error) {
    if (error.reason === "not_found" || error.reason === "forbidden") return this.#end(error);
    if (error.reason !== "profile_mismatch") this.#syncLater(error.retryAfterMs);
    if (error.reason !== "profile_mismatch" && error.reason !== "session_locked") return;
    // Another process has it, or another provider. It can still be read.
    if (this.#view.snapshot) return this.#change({ status: "read_only", error });
    this.call("session.snapshot", {}).then(
      (snapshot) => this.#view.status === "loading" && this.#change({ status: "read_only", error, snapshot }),
      (unread) => this.#end(unread),
    );
  }

  /** @param {ToolRequest} request */
  async #run({ call_key, name, arguments: args }) {
    const tools = this.options.tools ?? {};
    if (!Object.hasOwn(tools, name) || this.#begunCalls.has(call_key)) return;
    // After a reconnect, the event that settled it may be right behind.
    await new Promise((resolve) => setTimeout(resolve));
    if (this.#begunCalls.has(call_key) || !this.#view.snapshot?.tool_requests?.some((it) => it.call_key === call_key)) return;
    this.#begunCalls.add(call_key);
    /** @param {{ result?: unknown, error?: string }} answer */
    const respond = (answer) => this.#insist(() => this.call("tool.respond", { call_key, ...answer }));
    try {
      await respond({ result: (await tools[name].run(args, { callKey: call_key })) ?? "" });
    } catch (error) {
      await respond({ error: error instanceof Error ? error.message : String(error) }).catch(() => {});
    }
  }

  /**
   * Tries again after a refusal that passes, for about a minute.
   * @template T
   * @param {() => Promise<T>} call
   */
  async #insist(call) {
    for (let failures = 0; ; failures++) {
      try {
        return await call();
      } catch (error) {
        if (!(error instanceof GatewayError && PASSING.includes(error.reason)) || failures > 20) throw error;
        await new Promise((resolve) => setTimeout(resolve, error.retryAfterMs ?? backOff(failures)));
      }
    }
  }

  /** @param {string} id */
  #output(id) {
    const output = this.#outputs.get(id) ?? new Output(this, id, () => this.#showOutput());
    this.#outputs.set(id, output);
    return output;
  }

  #showOutput() {
    this.#change({ output: Object.fromEntries([...this.#outputs].map(([id, { text }]) => [id, text])) });
  }

  #pause() {
    clearTimeout(this.#timer);
    this.#isSubscribed = false;
    return ++this.#attempt;
  }

  /** @param {number} [ms] */
  #syncLater(ms) {
    this.#pause();
    this.#timer = setTimeout(() => this.sync(), ms ?? backOff(this.#failures++));
  }

  /** @param {GatewayError} error */
  #end(error) {
    this.#pause();
    this.#change({ status: "gone", error });
  }

  #nextChange() {
    return new Promise((resolve) => {
      const stop = this.subscribe(() => resolve(stop()));
    });
  }

  /** @param {Partial<View>} changes */
  #change(changes) {
    this.#view = { ...this.#view, ...changes };
    for (const listener of [...this.#listeners]) listener();
  }
}
