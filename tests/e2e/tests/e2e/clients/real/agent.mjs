// AG-UI's own client, which verifies each stream.
import { HttpAgent } from "@ag-ui/client";
import { headers, obey, url } from "./obey.mjs";

const agent = new HttpAgent({ url: `${url}/ag-ui`, headers, threadId: "t" });
// It passes over what it does not know with only a warning.
console.warn = (...words) => {
  throw new Error(words.join(" "));
};
const brief = (it) => `${it.role}: ${it.toolCalls?.map((call) => call.function.name) ?? it.content}`;

await obey({
  add: (message) => agent.addMessage(message),
  async run(input) {
    let last;
    await agent.runAgent(input, { onEvent: ({ event }) => void (last = event) });
    return { last, messages: agent.messages.map(brief) };
  },
  forget: () => agent.setMessages(agent.messages.slice(0, 1)),
});
