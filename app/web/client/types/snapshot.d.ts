import type { Event, Snapshot } from "../types/protocol.js";
/**
 * @param {Snapshot} old
 * @param {Event} event
 * @returns {Snapshot}
 */
export declare function apply(old: Snapshot, event: Event): Snapshot;
