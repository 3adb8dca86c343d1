import { Connection } from "./connection.js";
import { Session, freshId } from "./session.js";

export { GatewayError } from "./connection.js";
export { Session, freshId };

/** @import { Methods, SessionCreateParams } from "../types/protocol.js" */
/** @typedef {import("./connection.js").Options} Options */
/** @typedef {import("./connection.js").Status} Status */
/** @typedef {import("./session.js").SessionOptions} SessionOptions */
/** @typedef {import("./session.js").Tool} Tool */
/** @typedef {import("./session.js").View} View */

const WITH_REQUEST_ID = ["session.create", "session.fork", "prompt.background", "prompt.btw", "preview.restart", "shell.run"];

/** A connection to a gateway that comes back by itself. */
export class Client {
  /** @type {Map<string, { session: Session, users: number }>} */
  #open = new Map();
  /** @type {Set<() => void>} */
  #listeners = new Set();
  #connection;

  /** @param {Options} options */
  constructor(options) {
    this.#connection = new Connection(
      options,
      (event) => this.#open.get(event.session_id)?.session.take(event),
      () => {
        for (const { session } of this.#open.values()) session.sync();
        for (const listener of [...this.#listeners]) listener();
      },
    );
  }

  /** @type {(listener: () => void) => () => void} */
  subscribe = (listener) => {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  };

  /** @type {() => Status} */
  getSnapshot = () => this.#connection.status;

  /**
   * Calls any method. One that takes an id is given one, so that it can be repeated.
   * @template {keyof Methods} M
   * @param {M} method
   * @param {Methods[M]["params"]} params
   * @returns {Promise<Methods[M]["result"]>}
   */
  call(method, params) {
    /** @type {Record<string, unknown>} */
    const whole = { ...params };
    if (method === "prompt.submit") whole.input_id ??= freshId();
    if (WITH_REQUEST_ID.includes(method)) whole.request_id ??= freshId();
    return new Promise((resolve, reject) => this.#connection.request(method, /** @type {Methods[M]["params"]} */ (whole), resolve, reject));
  }

  /**
   * @param {SessionCreateParams} [params]
   * @param {SessionOptions} [options]
   * @returns {Promise<Session>}
   */
  async create(params = {}, options = {}) {
    const client_tools = options.tools && Object.entries(options.tools).map(([name, { description, parameters }]) => ({ name, description, parameters }));
    return this.open((await this.call("session.create", { client_tools, ...params })).session_id, options);
  }

  /**
   * Follows a session, until each who has opened it has closed it.
   * @param {string} id
   * @param {SessionOptions} [options]
   * @returns {Session}
   */
  open(id, options = {}) {
    const release = () => --shared.users === 0 && this.#open.delete(id);
    /** @type {{ session: Session, users: number }} */
    const shared = this.#open.get(id) ?? { session: new Session(this, this.#connection, id, release), users: 0 };
    this.#open.set(id, shared);
    Object.assign(shared.session.options, options);
    if (shared.users++ === 0 || options.tools) shared.session.sync();
    return shared.session;
  }

  close() {
    this.#connection.end("closed");
  }
}
