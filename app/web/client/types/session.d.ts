import { GatewayError } from "./connection.js";
import type { Connection } from "./connection.js";
import type { Client } from "./index.js";
import type { Detached, Event, Methods, Mode, Receipt, Snapshot } from "../types/protocol.js";
export type Tool = {
    description?: string;
    /**
     * A JSON Schema.
     */
    parameters?: Record<string, unknown>;
    run: (args: Record<string, unknown>, call: {
        callKey: string;
    }) => unknown;
};
export type SessionOptions = {
    tools?: Record<string, Tool>;
    /**
     * Whether it is nobody to ask for an approval.
     */
    watchOnly?: boolean;
};
export type SendOptions = {
    mode?: Mode;
    files?: (Blob & {
        name?: string;
    })[];
    /**
     * Give the same again to repeat a message safely, as after a reload.
     */
    inputId?: string;
};
export type View = {
    status: "loading" | "live" | "reconnecting" | "read_only" | "gone";
    snapshot?: Snapshot;
    error?: GatewayError;
    outbox: {
        inputId: string;
        text: string;
        mode?: Mode;
    }[];
    output: Record<string, string>;
    notice?: string;
};
export declare const freshId: () => string;
export declare class Session {
    #private;
    id: string;
    /** @type {SessionOptions} */
    options: SessionOptions;
    /**
     * Made by `Client.open` and `Client.create`.
     * @param {Client} client
     * @param {Connection} connection
     * @param {string} id
     * @param {() => boolean} release Says whether that was the last user.
     */
    constructor(client: Client, connection: Connection, id: string, release: () => boolean);
    /** @type {(listener: () => void) => () => void} */
    subscribe: (listener: () => void) => () => void;
    /** @type {() => View} */
    getSnapshot: () => View;
    /**
     * @template {keyof Methods} M
     * @param {M} method
     * @param {Omit<Methods[M]["params"], "session_id">} params
     * @returns {Promise<Methods[M]["result"]>}
     */
    call<M extends keyof Methods>(method: M, params: Omit<Methods[M]["params"], "session_id">): Promise<Methods[M]["result"]>;
    /**
     * Gives the receipt, once the message is stored. Messages arrive in the order of the calls.
     * @param {string} text
     * @param {SendOptions} [options]
     * @returns {Promise<Receipt>}
     */
    send(text: string, { mode, files, inputId }?: SendOptions): Promise<Receipt>;
    /**
     * Sends a message as a turn of its own, and gives the reply's text.
     * @param {string} text
     * @param {Omit<SendOptions, "mode">} [options]
     * @returns {Promise<string>}
     */
    ask(text: string, options?: Omit<SendOptions, "mode">): Promise<string>;
    /** Stops the running turn, and withdraws the messages that wait. */
    stop(): Promise<import("../types/protocol.js").InterruptResult>;
    /** Puts the page of rows before the first into the snapshot. */
    loadEarlier(): Promise<void>;
    /** @param {string} digest */
    readFile(digest: string): Promise<Blob>;
    /** Stops following it. Its turn goes on. */
    close(): void;
    /** For the client: the connection has come or gone. */
    sync(): void;
    /**
     * For the client: an event of this session.
     * @param {Event | Detached} event
     */
    take(event: Event | Detached): void;
}
