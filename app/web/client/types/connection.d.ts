import type { Detached, Event, Fault, Methods } from "../types/protocol.js";
export type Options = {
    /**
     * The gateway's address, as `ws:`, `wss:`, `http:` or `https:`.
     */
    url: string | URL;
    /**
     * A function is asked again before its token expires.
     */
    token: string | (() => string | Promise<string>);
};
export type Status = "connecting" | "open" | "reconnecting" | "unauthorized" | "closed";
export type Pending = {
    text: string;
    isRepeatable: boolean;
    isSent: boolean;
    resolve: (result: any) => void;
    reject: (error: GatewayError) => void;
};
export declare class GatewayError extends Error {
    reason: string;
    hint: string | undefined;
    retryAfterMs: number | undefined;
    /**
     * @param {string} reason The stable word, such as `not_found`.
     * @param {string} detail
     * @param {Partial<Fault["data"]>} [more]
     */
    constructor(reason: string, detail: string, more?: Partial<Fault["data"]>);
}
/** @param {number} failures */
export declare const backOff: (failures: number) => number;
export declare class Connection {
    #private;
    url: URL;
    /** @type {Status} */
    status: Status;
    /**
     * @param {Options} options
     * @param {(event: Event | Detached) => void} onEvent
     * @param {() => void} onStatus
     */
    constructor(options: Options, onEvent: (event: Event | Detached) => void, onStatus: () => void);
    /**
     * With callbacks, since a subscription's answer must be taken in before the event after it.
     * @template {keyof Methods} M
     * @param {M} method
     * @param {Methods[M]["params"]} params
     * @param {(result: Methods[M]["result"]) => void} resolve
     * @param {(error: GatewayError) => void} reject
     */
    request<M extends keyof Methods>(method: M, params: Methods[M]["params"], resolve: (result: Methods[M]["result"]) => void, reject: (error: GatewayError) => void): void;
    /** @param {"closed" | "unauthorized"} status */
    end(status: "closed" | "unauthorized"): void;
    endError(): GatewayError;
}
