import type { Session } from "./session.js";
import type { PromptSubmitParams } from "../types/protocol.js";
/** @param {Uint8Array} bytes */
export declare const hex: (bytes: Uint8Array) => string;
/**
 * How a message names `files`. What does not fit beside it is uploaded first.
 * @param {Session} session
 * @param {(Blob & { name?: string })[]} files
 * @returns {Promise<PromptSubmitParams["attachments"]>}
 */
export declare function pass(session: Session, files: (Blob & {
    name?: string;
})[]): Promise<PromptSubmitParams["attachments"]>;
/**
 * @param {Session} session
 * @param {string} digest
 * @returns {Promise<Blob>}
 */
export declare function read(session: Session, digest: string): Promise<Blob>;
