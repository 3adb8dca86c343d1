// Checks every message that the editor and the agent wrote against ACP's published schema.
import { readFileSync } from "node:fs";
import Ajv from "ajv/dist/2020.js";

const { $defs } = JSON.parse(readFileSync("../node_modules/@agentclientprotocol/sdk/schema/v1/schema.json"));
const ajv = new Ajv({ strict: false, validateFormats: false }).addSchema({ $id: "acp", $defs });
const read = (name) => readFileSync(name, "utf8").trim().split("\n").map(JSON.parse);
const named = (method, isAnswer) =>
  Object.keys($defs).find((name) => $defs[name]["x-method"] === method && name.endsWith("Response") === isAnswer);
let checked = 0;

for (const [own, theirs] of [["agent", "editor"], ["editor", "agent"]]) {
  const requests = read(`${theirs}.jsonl`).filter((it) => it.method);
  for (const message of read(`${own}.jsonl`)) {
    const method = message.method ?? requests.find((it) => it.id === message.id).method;
    const name = message.error ? "Error" : named(method, !message.method);
    if (message.jsonrpc !== "2.0" || !ajv.validate(`acp#/$defs/${name}`, message.error ?? message.result ?? message.params)) {
      throw new Error(`${JSON.stringify(message)}: ${ajv.errorsText()}`);
    }
    checked += 1;
  }
}
console.log(checked);
