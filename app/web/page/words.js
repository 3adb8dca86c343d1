// The gateway's words, for people.

import { GatewayError } from "../client/src/index.js";

/** @import { Turn, WaitingFor } from "../client/types/protocol.js" */

/** @type {Record<WaitingFor, string>} */
export const WAITS = {
  provider: "Waits for the provider to start",
  turn_open: "Waits for the turn to open",
  next_request: "Waits for the model's next request",
  turn_end: "Waits for this turn to end",
  compaction: "Waits for the compaction",
  stop: "Waits for the stop to finish",
};

/** @param {unknown} error */
export function explain(error) {
  const text = error instanceof Error ? error.message : String(error);
  return capital(text) + (error instanceof GatewayError && error.hint ? ` (${error.hint})` : "");
}

/** @param {string} text */
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** @param {{ failure_reason?: string, cause?: string | null }} failed */
export const failure = ({ failure_reason, cause }) => [failure_reason?.replaceAll("_", " "), cause].filter(Boolean).join(": ");

/** @param {Turn} turn */
export function outcome(turn) {
  const { status, usage, truncated, cost } = turn;
  const parts = [
    { running: "Working…", complete: "", interrupted: "Interrupted", error: "Failed" }[status],
    failure(turn),
    truncated && "cut at the model's length limit",
    usage && `${usage.input_tokens.toLocaleString()} tokens in, ${usage.output_tokens.toLocaleString()} out`,
    cost && `${cost.amount} ${cost.currency}`,
  ];
  return parts.filter(Boolean).join(" · ");
}

/** @param {number} ms */
export function age(ms) {
  const minutes = Math.floor((Date.now() - ms) / 60_000);
  if (minutes < 60) return minutes < 1 ? "now" : `${minutes} min`;
  return minutes < 24 * 60 ? `${Math.floor(minutes / 60)} h` : new Date(ms).toLocaleDateString(undefined, { month: "short", day: "numeric" });
}
