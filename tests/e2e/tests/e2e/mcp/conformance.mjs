// The client that the conformance suite starts: turnkeep, with a model that calls the server's tools
// and a person who takes every default. Its arguments are the program and the server's URL.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { createInterface } from "node:readline";

const [program, url] = process.argv.slice(2);
const context = JSON.parse(process.env.MCP_CONFORMANCE_CONTEXT ?? "{}");

function callsFor(tools) {
  if (context.toolCalls) return context.toolCalls.map((call) => [`suite__${call.name}`, call.arguments]);
  const schemaOf = (name) => tools.find((tool) => tool.name.endsWith(name))?.parameters;
  return tools.map(({ name }) => {
    if (name.endsWith("add_numbers")) return [name, { a: 2, b: 3 }];
    return [name, name.endsWith("json_schema_echo") ? { schema: schemaOf("json_schema_2020_12_tool") } : {}];
  });
}

const model = createServer(async (request, response) => {
  const { messages, tools = [] } = JSON.parse(Buffer.concat(await request.toArray()).toString());
  const calls = messages.at(-1).role === "user" ? callsFor(tools.map((tool) => tool.function)) : [];
  const tool_calls = calls.map(([name, input], index) => (
    { index, id: `call${index}`, type: "function", function: { name, arguments: JSON.stringify(input) } }
  ));
  const choice = calls.length > 0
    ? { delta: { tool_calls }, finish_reason: "tool_calls" }
    : { delta: { content: "Done." }, finish_reason: "stop" };
  response.writeHead(200, { "content-type": "text/event-stream" });
  response.end(`data: ${JSON.stringify({ choices: [{ index: 0, ...choice }] })}\n\ndata: [DONE]\n\n`);
});
await once(model.listen(0, "127.0.0.1"), "listening");

const home = mkdtempSync("home-");
writeFileSync(`${home}/servers.json`, JSON.stringify({ mcpServers: { suite: { url } } }));
const flags = ["--approve", "allow", "--model", "any", "--mcp-config", `${home}/servers.json`];
const env = { TURNKEEP_HOME: home, OPENAI_BASE_URL: `http://127.0.0.1:${model.address().port}/v1` };
const gateway = spawn(program, ["serve", "--stdio", ...flags], { env, stdio: ["pipe", "pipe", "inherit"] });
const send = (method, params) => gateway.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", id: method, method, params })}\n`);

send("session.create", { toolsets: [] });
for await (const line of createInterface({ input: gateway.stdout })) {
  const { id, result, params: { type, session_id, payload } = {} } = JSON.parse(line);
  if (id === "session.create") send("prompt.submit", { session_id: result.session_id, text: "Go" });
  if (type === "row.put") console.error(payload.row.text, payload.row.result ?? "");
  if (type === "approval.request" && payload.kind === "question") {
    send("approval.respond", { session_id, approval_id: payload.approval_id, answers: {} });
  }
  if (type === "turn.complete") gateway.stdin.end();
}
model.close();
