// Attachments on their way to and from the gateway.

/** @import { Session } from "./session.js" */
/** @import { PromptSubmitParams } from "../types/protocol.js" */

/** In base64 this fits one message, with room for the text. */
const PIECE = 3 << 20;

/** @param {Uint8Array} bytes */
function base64(bytes) {
  let binary = "";
  for (let at = 0; at < bytes.length; at += 8192) binary += String.fromCharCode(...bytes.subarray(at, at + 8192));
  return btoa(binary);
}

/** @param {Uint8Array} bytes */
export const hex = (bytes) => Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");

/**
 * How a message names `files`. What does not fit beside it is uploaded first.
 * @param {Session} session
 * @param {(Blob & { name?: string })[]} files
 * @returns {Promise<PromptSubmitParams["attachments"]>}
 */
export async function pass(session, files) {
  const passed = [];
  let room = PIECE;
  for (const file of files) {
    const bytes = new Uint8Array(await file.arrayBuffer());
    if (bytes.length <= room) {
      room -= bytes.length;
      passed.push({ name: file.name, data: base64(bytes) });
      continue;
    }
    if (!crypto.subtle) throw new Error("a browser can send over 3 MiB of files only from HTTPS or localhost");
    const digest = hex(new Uint8Array(await crypto.subtle.digest("SHA-256", bytes)));
    for (let offset = 0; offset < bytes.length; offset += PIECE) {
      await session.call("attachment.upload", { digest, size: bytes.length, offset, data: base64(bytes.subarray(offset, offset + PIECE)) });
    }
    passed.push({ name: file.name, digest });
  }
  return passed;
}

/**
 * @param {Session} session
 * @param {string} digest
 * @returns {Promise<Blob>}
 */
export async function read(session, digest) {
  const pieces = [];
  for (let offset = 0; ; ) {
    const page = await session.call("attachment.read", { digest, offset });
    pieces.push(Uint8Array.from(atob(page.data), (char) => char.charCodeAt(0)));
    if (!page.next_offset) return new Blob(pieces, { type: page.media_type });
    offset = page.next_offset;
  }
}
