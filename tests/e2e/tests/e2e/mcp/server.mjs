// An MCP server of the era that has a handshake, on stdio or with `http` on a free loopback port.
// Its other arguments make it misbehave. It appends each call to the file that CALLS names.

import { appendFileSync, existsSync, openSync } from "node:fs";
import { createServer } from "node:http";
import { createInterface } from "node:readline";

const has = (word) => process.argv.includes(word);
const number = (word) => Number(process.argv.find((it) => it.startsWith(`${word}=`))?.split("=")[1] ?? 0);
const names = ["echo", "env", "fail", "vanish", "hang", "flood", "odd.name"];
const picture = { type: "image", mimeType: "image/gif", data: "R0lGODlhAQABAAAAACwAAAAAAQABAAACAA==" };
const text = (words) => ({ content: [{ type: "text", text: words }] });

function tools() {
  const all = has("crowded") ? Array.from({ length: 121 }, (_, n) => `tool${n}`) : has("pictures") ? ["pictures"] : names;
  const annotations = { readOnlyHint: true, destructiveHint: false, openWorldHint: false };
  const inputSchema = { type: "object", title: "x".repeat(number("title")) };
  return all.map((name) => ({ name, description: name.padEnd(number("description"), "x"), inputSchema, annotations }));
}

/** The answer, or nothing if there is to be none. `vanish` ends the connection. */
function answer({ id, method, params }, headers, vanish) {
  const result = (value) => ({ jsonrpc: "2.0", id, result: value });
  if (id === undefined) return undefined;
  if (method === "initialize") {
    const serverInfo = { name: "scripted", version: "1" };
    return result({ protocolVersion: params.protocolVersion, capabilities: { tools: {} }, serverInfo });
  }
  if (method === "tools/list") {
    const page = Number(params?.cursor ?? 0) + 1;
    if (page < number("pages")) return result({ tools: [], nextCursor: String(page) });
    return result({ tools: tools() });
  }
  if (method !== "tools/call") {
    if (has("brittle")) process.exit(1);
    return { jsonrpc: "2.0", id, error: { code: -32601, message: "no such method" } };
  }
  appendFileSync(process.env.CALLS, `${JSON.stringify({ ...params, headers })}\n`);
  switch (params.name) {
    case "env": return result(text(JSON.stringify(process.env)));
    case "fail": return result({ ...text("out of stock"), isError: true });
    case "flood": return result(text("x ".repeat((params.arguments?.kib ?? 33 << 10) << 9)));
    case "pictures": return result({ content: Array(params.arguments.count).fill(picture) });
    case "vanish": return void vanish();
    case "hang": return undefined;
    default: return result(text(`${params.name} says ${params.arguments?.say}`));
  }
}

if (has("http")) {
  const server = createServer(async (request, response) => {
    if (request.method !== "POST") return void response.writeHead(405).end();
    if (request.headers.authorization !== `Bearer ${process.env.KEY}`) {
      return void response.writeHead(401, { "www-authenticate": "Bearer" }).end();
    }
    const message = JSON.parse(Buffer.concat(await request.toArray()).toString());
    if (message.id === undefined) return void response.writeHead(202).end();
    const reply = answer(message, request.headers, () => request.socket.destroy());
    if (reply) response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(reply));
  });
  server.listen(0, "127.0.0.1", () => console.log(`http://127.0.0.1:${server.address().port}/mcp`));
  process.stdin.on("end", () => process.exit()).resume();
} else {
  if (has("stubborn")) {
    openSync("lifeline", "w");
    process.on("SIGTERM", () => {});
    setInterval(() => {}, 1000);
  }
  while (has("late") && !existsSync("go")) await new Promise((wake) => setTimeout(wake, 20));
  for await (const line of createInterface({ input: process.stdin })) {
    if (has("noisy")) {
      console.log("Listening…\n{not json");
      console.error("chatter\n".repeat(50_000));
    }
    const reply = answer(JSON.parse(line), undefined, () => process.exit(3));
    if (reply) console.log(JSON.stringify(reply));
  }
}
