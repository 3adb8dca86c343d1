// A page with the AI SDK's chat, without React. `more` names the package.
import { EventEmitter, once } from "node:events";
import { headers, more, obey, url } from "./obey.mjs";

const sdk = await import(more);
const [api, changes] = [`${url}/ai-sdk/chat`, new EventEmitter()];
let chat, pending, ran;

class State {
  status = "ready";
  constructor(messages) {
    this.messages = messages;
  }
  pushMessage = (message) => this.replaceMessage(this.messages.length, message);
  popMessage = () => this.messages.pop();
  replaceMessage = (at, message) => {
    this.messages = [...this.messages.slice(0, at), structuredClone(message), ...this.messages.slice(at + 1)];
    changes.emit("changed");
  };
  snapshot = structuredClone;
}

function brief(part) {
  if (part.toolCallId) return `${part.toolName ?? part.type} ${part.state} ${JSON.stringify(part.output ?? "")}`;
  return `${part.type} ${part.text ?? part.mediaType ?? part.data.text}`;
}

function view() {
  const parts = (message) => message.parts.filter((part) => part.type !== "step-start").map(brief);
  return { error: chat.error?.message, ran, messages: chat.messages.map((it) => `${it.role}: ${parts(it).join(" | ")}`) };
}

// The chat posts again by itself after a tool's result or an approval.
async function settled(work) {
  await work;
  do await new Promise(setImmediate);
  while (["submitted", "streaming"].includes(chat.status));
  return view();
}

await obey({
  async load(id, tools) {
    const stored = await (await fetch(`${api}/${id}/messages`, { headers })).json();
    const messages = stored.length ? await sdk.validateUIMessages({ messages: stored }) : [];
    ran = 0;
    chat = new (class extends sdk.AbstractChat {})({
      id,
      state: new State(messages),
      transport: new sdk.DefaultChatTransport({ api, headers, body: { tools } }),
      sendAutomaticallyWhen: (it) =>
        sdk.lastAssistantMessageIsCompleteWithApprovalResponses(it) || sdk.lastAssistantMessageIsCompleteWithToolCalls(it),
      onToolCall({ toolCall }) {
        ran += 1;
        chat.addToolOutput({ tool: toolCall.toolName, toolCallId: toolCall.toolCallId, output: { row: 3 } });
      },
    });
    return view();
  },
  send: (text, files) => settled(chat.sendMessage({ text, files })),
  async begin(text, awaited) {
    pending = chat.sendMessage({ text });
    while (!JSON.stringify(chat.messages).includes(awaited)) await once(changes, "changed");
  },
  end: () => settled(pending),
  resume: () => settled(chat.resumeStream()),
  regenerate: () => settled(chat.regenerate()),
  edit: (at, text) => settled(chat.sendMessage({ text, messageId: chat.messages[at].id })),
  stop: async () => (await fetch(`${api}/${chat.id}/stop`, { method: "POST", headers })).status,
  approve(approved) {
    const { approval } = chat.messages.at(-1).parts.find((part) => part.state === "approval-requested");
    return settled(chat.addToolApprovalResponse({ id: approval.id, approved }));
  },
});
