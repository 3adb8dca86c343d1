import { Session, freshId } from "./session.js";
export { GatewayError } from "./connection.js";
export { Session, freshId };
import type { Methods, SessionCreateParams } from "../types/protocol.js";
export type Options = import("./connection.js").Options;
export type Status = import("./connection.js").Status;
export type SessionOptions = import("./session.js").SessionOptions;
export type Tool = import("./session.js").Tool;
export type View = import("./session.js").View;
/** A connection to a gateway that comes back by itself. */
export declare class Client {
    #private;
    /** @param {Options} options */
    constructor(options: Options);
    /** @type {(listener: () => void) => () => void} */
    subscribe: (listener: () => void) => () => void;
    /** @type {() => Status} */
    getSnapshot: () => Status;
    /**
     * Calls any method. One that takes an id is given one, so that it can be repeated.
     * @template {keyof Methods} M
     * @param {M} method
     * @param {Methods[M]["params"]} params
     * @returns {Promise<Methods[M]["result"]>}
     */
    call<M extends keyof Methods>(method: M, params: Methods[M]["params"]): Promise<Methods[M]["result"]>;
    /**
     * @param {SessionCreateParams} [params]
     * @param {SessionOptions} [options]
     * @returns {Promise<Session>}
     */
    create(params?: SessionCreateParams, options?: SessionOptions): Promise<Session>;
    /**
     * Follows a session, until each who has opened it has closed it.
     * @param {string} id
     * @param {SessionOptions} [options]
     * @returns {Session}
     */
    open(id: string, options?: SessionOptions): Session;
    close(): void;
}
