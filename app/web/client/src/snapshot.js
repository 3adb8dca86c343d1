// A snapshot and the event after it make the next snapshot. Neither is changed.

/** @import { Event, Row, Snapshot } from "../types/protocol.js" */

/**
 * @template T
 * @param {T[]} items
 * @param {T} item
 * @param {keyof T} key
 */
function put(items, item, key) {
  const at = items.findLastIndex((known) => known[key] === item[key]);
  return at < 0 ? [...items, item] : items.with(at, item);
}

/**
 * @param {Row[]} rows
 * @param {Row} row
 * @param {string | null} after
 * @param {boolean} hasEarlier
 */
function putRow(rows, row, after, hasEarlier) {
  if (rows.findLast((known) => known.id === row.id)) return put(rows, row, "id");
  const before = rows.findLastIndex((known) => known.id === after);
  // It is among the rows that have not been loaded.
  if (before < 0 && hasEarlier) return rows;
  return rows.toSpliced(before + 1, 0, row);
}

/**
 * @param {Snapshot} old
 * @param {Event} event
 * @returns {Partial<Snapshot>}
 */
function changes(old, { type, payload }) {
  switch (type) {
    case "input.queued":
    case "input.sent":
    case "input.accepted":
    case "input.unknown":
      return { submissions: put(old.submissions, payload, "input_id") };
    case "input.rejected": {
      const failed = payload.state === "rejected" && payload.failure_reason && !payload.resent_as;
      const last_failure = failed ? { failure_reason: payload.failure_reason, cause: payload.cause } : old.last_failure;
      return { submissions: put(old.submissions, payload, "input_id"), last_failure: /** @type {Snapshot["last_failure"]} */ (last_failure) };
    }
    case "turn.start":
      return { live_turn_id: payload.turn_id, turns: put(old.turns, { ...payload, status: "running" }, "turn_id") };
    case "turn.complete": {
      const { failure_reason, cause, status } = payload;
      const failure = failure_reason ? { failure_reason, cause } : null;
      return { live_turn_id: null, turns: put(old.turns, payload, "turn_id"), last_failure: status === "interrupted" ? old.last_failure : failure };
    }
    case "row.put":
      return { messages: putRow(old.messages, payload.row, payload.after, old.next_page !== null) };
    case "message.delta":
    case "reasoning.delta": {
      const row = old.messages.findLast(({ id }) => id === payload.row_id);
      return row ? { messages: put(old.messages, { ...row, text: row.text + payload.text }, "id") } : {};
    }
    case "approval.request":
      return payload.automatic ? {} : { approvals: put(old.approvals, payload, "approval_id") };
    case "approval.settled":
      return { approvals: old.approvals.filter((it) => it.approval_id !== payload.approval_id) };
    case "tool.request":
      return { tool_requests: put(old.tool_requests ?? [], payload, "call_key") };
    case "tool.settled":
      return { tool_requests: old.tool_requests?.filter((it) => it.call_key !== payload.call_key) };
    case "task.start":
      return { tasks: put(old.tasks, payload, "task_id") };
    case "background.complete":
    case "btw.complete":
    case "preview.restart.complete":
      return { tasks: old.tasks.map((it) => (it.task_id === payload.task_id ? { ...it, ...payload, status: payload.status ?? "complete" } : it)) };
    case "session.updated":
      return {
        title: payload.title ?? old.title,
        model: payload.model ?? (payload.default_model ? null : old.model),
        params: { ...(payload.default_params ? {} : old.params), ...payload.params },
        approve: payload.approve ?? old.approve,
        isolation: payload.isolation ?? old.isolation,
      };
    case "execution.start":
      return { executions: put(old.executions, payload, "execution_id") };
    case "execution.exit":
      return { executions: old.executions.filter((it) => it.execution_id !== payload.execution_id) };
    case "agent.commands":
      return { agent_commands: payload.commands };
    default:
      return {};
  }
}

/**
 * @param {Snapshot} old
 * @param {Event} event
 * @returns {Snapshot}
 */
export function apply(old, event) {
  const next = { ...old, ...changes(old, event), cursor: event.cursor ?? old.cursor };
  next.running = next.live_turn_id !== null || next.submissions.some((it) => it.state === "sent");
  return next;
}
