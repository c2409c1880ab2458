// A real MCP server on the TypeScript SDK, which writes draft-07 schemas with JavaScript's patterns.
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { z } from "zod";

const server = new McpServer({ name: "sums", version: "1" });
const text = (value) => ({ content: [{ type: "text", text: String(value) }] });
const tool = (name, inputSchema, run) => server.registerTool(name, { description: name, inputSchema }, run);

tool("divide", { top: z.number(), bottom: z.number() }, ({ top, bottom }) =>
  bottom ? text(top / bottom) : { ...text("division by zero"), isError: true },
);
tool("deploy", { config: z.string().default("default") }, ({ config }) => text(`deployed ${config}`));
tool(
  "place",
  {
    point: z.tuple([z.number(), z.number()]),
    name: z.string().regex(/^\p{L}+$/u),
    day: z.string().regex(/^(?<month>\d\d)-\d\d$/),
  },
  ({ point, name, day }) => text(`${name} at ${point} on ${day}`),
);
tool("weather", {}, () => ({ content: [], structuredContent: { degrees: 21 } }));
tool("link", {}, () => ({ content: [{ type: "resource_link", uri: "file:///menu.txt", name: "menu" }] }));

await server.connect(new StdioServerTransport());
