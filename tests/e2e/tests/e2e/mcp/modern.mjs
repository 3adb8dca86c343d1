// A server on the official SDK that speaks only the era without a handshake.

import { McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";

serveStdio(
  () => {
    const server = new McpServer({ name: "modern", version: "1" });
    server.registerTool("greet", { description: "Greets" }, async () => ({
      content: [{ type: "text", text: "hello from the new era" }],
    }));
    return server;
  },
  { legacy: "reject" },
);
