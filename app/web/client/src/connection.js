// One WebSocket at a time, and the requests that outlast it.

/** @import { Detached, Event, Fault, Methods } from "../types/protocol.js" */

/**
 * @typedef {object} Options
 * @property {string | URL} url The gateway's address, as `ws:`, `wss:`, `http:` or `https:`.
 * @property {string | (() => string | Promise<string>)} token A function is asked again before its token expires.
 */

/** @typedef {"connecting" | "open" | "reconnecting" | "unauthorized" | "closed"} Status */

/**
 * @typedef {object} Pending
 * @property {string} text
 * @property {boolean} isRepeatable
 * @property {boolean} isSent
 * @property {(result: any) => void} resolve
 * @property {(error: GatewayError) => void} reject
 */

/** These could take effect twice, or belong to one connection. */
const UNREPEATABLE = ["session.compact", "session.continue", "session.delete", "session.interrupt", "session.resume", "session.detach", "auth.renew"];

/** A connection that a sleeping phone or a proxy has lost says nothing, so it is asked. */
const QUIET_MS = 20_000;

export class GatewayError extends Error {
  /**
   * @param {string} reason The stable word, such as `not_found`.
   * @param {string} detail
   * @param {Partial<Fault["data"]>} [more]
   */
  constructor(reason, detail, more = {}) {
    super(detail);
    this.name = "GatewayError";
    this.reason = reason;
    this.hint = more.hint ?? undefined;
    this.retryAfterMs = more.retry_after_ms ?? undefined;
  }
}

/** @param {number} failures */
export const backOff = (failures) => Math.min(5000, 100 * 2 ** failures) * (0.5 + Math.random() / 2);

export class Connection {
  /** @type {Status} */
  status = "connecting";
  /** @type {WebSocket | undefined} */
  #socket;
  /** @type {Map<number, Pending>} */
  #pending = new Map();
  /** @type {Record<string, ReturnType<typeof setTimeout>>} */
  #timers = {};
  #lastId = 0;
  #failures = 0;
  #heard = true;
  #options;
  #onEvent;
  #onStatus;

  /**
   * @param {Options} options
   * @param {(event: Event | Detached) => void} onEvent
   * @param {() => void} onStatus
   */
  constructor(options, onEvent, onStatus) {
    this.url = new URL(options.url);
    this.url.protocol = this.url.protocol.replace("ws", "http");
    this.url.pathname = this.url.pathname.replace(/\/?$/, "/");
    this.#options = options;
    this.#onEvent = onEvent;
    this.#onStatus = onStatus;
    void this.#connect();
  }

  /**
   * With callbacks, since a subscription's answer must be taken in before the event after it.
   * @template {keyof Methods} M
   * @param {M} method
   * @param {Methods[M]["params"]} params
   * @param {(result: Methods[M]["result"]) => void} resolve
   * @param {(error: GatewayError) => void} reject
   */
  request(method, params, resolve, reject) {
    if (this.#hasEnded()) return reject(this.endError());
    const id = ++this.#lastId;
    const text = JSON.stringify({ jsonrpc: "2.0", id, method, params });
    if (new Blob([text]).size > 8 << 20) return reject(new GatewayError("too_large", "a message is at most 8 MiB"));
    this.#pending.set(id, { text, isRepeatable: !UNREPEATABLE.includes(method), isSent: false, resolve, reject });
    this.#flush();
  }

  /** @param {"closed" | "unauthorized"} status */
  end(status) {
    this.#drop();
    this.#set(status);
    for (const request of this.#pending.values()) request.reject(this.endError());
    this.#pending.clear();
  }

  endError() {
    return new GatewayError(this.status, this.status === "closed" ? "the client was closed" : "the gateway refused the token");
  }

  #hasEnded() {
    return this.status === "closed" || this.status === "unauthorized";
  }

  async #token() {
    const { token } = this.#options;
    return (typeof token === "function" ? await token() : token).trim();
  }

  async #connect() {
    const token = await this.#token().catch(() => undefined);
    if (this.#hasEnded()) return;
    if (token === undefined) return this.#retry();
    if (!/^[\w!#$%&'*+.^`|~-]+$/.test(token)) return typeof this.#options.token === "string" ? this.end("unauthorized") : this.#retry();
    const socket = new WebSocket(this.url.href.replace("http", "ws"), ["turnkeep.v1", `turnkeep.token.${token}`]);
    this.#socket = socket;
    this.#heard = true;
    this.#watch();
    socket.onopen = () => {
      this.#failures = 0;
      this.#set("open");
      this.#flush();
      if (typeof this.#options.token === "function") this.#renew(token);
    };
    socket.onmessage = ({ data }) => this.#take(JSON.parse(data));
    socket.onclose = socket.onerror = async () => {
      const hadOpened = this.status === "open";
      this.#drop();
      // A function may yet give a better one.
      const isFinal = typeof this.#options.token === "string";
      if (!hadOpened && isFinal && (await this.#isRefused(token)) && !this.#hasEnded()) this.end("unauthorized");
      this.#retry();
    };
  }

  /**
   * A failed handshake does not tell a script why.
   * @param {string} token
   */
  async #isRefused(token) {
    const body = JSON.stringify({ jsonrpc: "2.0", method: "gateway.info" });
    const asked = { method: "POST", body, headers: { authorization: `Bearer ${token}` }, signal: AbortSignal.timeout(5000) };
    return fetch(new URL("rpc", this.url), asked).then((response) => response.status === 401, () => false);
  }

  #drop() {
    Object.values(this.#timers).forEach(clearTimeout);
    const socket = this.#socket;
    this.#socket = undefined;
    if (socket) {
      socket.onopen = socket.onmessage = socket.onclose = socket.onerror = null;
      socket.close();
    }
  }

  #retry() {
    if (this.#hasEnded()) return;
    this.#timers.retry = setTimeout(() => this.#connect(), backOff(this.#failures++));
    this.#set("reconnecting");
    for (const [id, request] of this.#pending) {
      if (request.isSent && !request.isRepeatable) {
        this.#pending.delete(id);
        request.reject(new GatewayError("connection_lost", "the connection was lost, and the request may have taken effect"));
      }
      request.isSent = false;
    }
  }

  #watch() {
    this.#timers.quiet = setTimeout(() => {
      if (!this.#heard && !this.#socket?.bufferedAmount) {
        this.#drop();
        return this.#retry();
      }
      this.#heard = false;
      if (this.status === "open") this.request("gateway.info", {}, () => {}, () => {});
      this.#watch();
    }, QUIET_MS);
  }

  /** @param {string} token */
  #renew(token) {
    /** @param {number} ms */
    const again = (ms) => {
      const fresh = () => this.#token().then((next) => this.#renew(next), () => again(1000));
      if (this.status === "open") this.#timers.renewal = setTimeout(fresh, Math.min(Math.max(ms, 500), 3_600_000));
    };
    // If this fails, the connection ends with its token, and the next has a new one.
    this.request("auth.renew", { token }, ({ expires_ms }) => expires_ms && again((expires_ms - Date.now()) / 2), () => {});
  }

  #flush() {
    if (this.status !== "open" || !this.#socket) return;
    for (const request of this.#pending.values()) {
      if (!request.isSent) this.#socket.send(request.text);
      request.isSent = true;
    }
  }

  /** @param {{ id: number, result?: unknown, error?: Fault, params?: Event | Detached }} message */
  #take({ id, result, error, params }) {
    this.#heard = true;
    if (params) return this.#onEvent(params);
    const request = this.#pending.get(id);
    this.#pending.delete(id);
    if (error) request?.reject(new GatewayError(error.message, error.data.detail, error.data));
    else request?.resolve(result);
  }

  /** @param {Status} status */
  #set(status) {
    if (status === this.status) return;
    this.status = status;
    this.#onStatus();
  }
}
