// Renders the hook that the manual shows.
import { act, createElement } from "react";
import { create } from "react-test-renderer";
import { obey, token } from "./obey.mjs";
import { useKeptChat } from "./pasted.mjs";

globalThis.IS_REACT_ACT_ENVIRONMENT = true;
let chat;
const Page = () => void (chat = useKeptChat("c", token));
await act(async () => create(createElement(Page)));

await obey({
  async send(text) {
    await act(() => chat.sendMessage({ text }));
    return chat.messages.map((message) => message.parts.map((part) => part.text).join(""));
  },
});
