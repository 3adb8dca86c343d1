// A program that uses the packed client. Each expected error shows that a type is not `any`.
import { Client, GatewayError } from "turnkeep-client";
import type { Event } from "turnkeep-client/protocol";

declare const process: { argv: string[] };
const [url, ...tokens] = process.argv.slice(2);

export function textOf(event: Event): string | undefined {
  // @ts-expect-error Not every event has a text.
  void event.payload.text;
  return event.type === "message.delta" ? event.payload.text : undefined;
}

let asked = 0;
let renewed: () => void;
const wasRenewed = new Promise<void>((resolve) => (renewed = resolve));
const client = new Client({ url, token: () => (asked++ ? (renewed(), tokens[1]) : tokens[0]) });
const session = await client.create({}, { tools: { locate: { run: async () => ({ row: 3 }) } } });
await wasRenewed;
console.log(JSON.stringify(await session.ask("where")));

const receipt = await session.send("again", { inputId: "m2", mode: "queue" });
// @ts-expect-error Only an accepted message has a turn.
void receipt.turn_id;
// @ts-expect-error There is no such parameter.
const refused = await session.call("session.snapshot", { whole: true }).catch((error: GatewayError) => error.reason);
console.log(JSON.stringify([await session.ask("again", { inputId: "m2" }), refused]));

const { messages, turns, submissions } = await session.call("session.snapshot", {});
const own = session.getSnapshot().snapshot!;
console.log(JSON.stringify([[own.messages, own.turns, own.submissions], [messages, turns, submissions]]));
client.close();
