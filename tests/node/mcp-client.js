// Lists the tools of an MCP server with a TypeScript SDK, calls them, and prints what came back.
// Its one argument is JSON: {sdk, mode, calls} with {url, key}, {url, oauth} or {stdio}.
const { sdk, mode, calls, url, key, oauth, stdio } = JSON.parse(process.argv[2]);

const modules = {
  sdk: ["index", "streamableHttp", "stdio", "auth-extensions"].map((m) => `sdk/client/${m}.js`),
  client: ["client", "client/stdio"],
}[sdk].map((name) => import(`@modelcontextprotocol/${name}`));
const { Client, ClientCredentialsProvider, StdioClientTransport, StreamableHTTPClientTransport } =
  Object.assign({}, ...(await Promise.all(modules)));

const transport = stdio
  ? new StdioClientTransport(stdio)
  : new StreamableHTTPClientTransport(
      new URL(url),
      oauth
        ? { authProvider: new ClientCredentialsProvider(oauth) }
        : { requestInit: { headers: { Authorization: `Bearer ${key}` } } },
    );
const client = new Client({ name: "test", version: "1" }, mode && { versionNegotiation: { mode } });
await client.connect(transport);

const { tools } = await client.listTools();
const results = [];
for (const [name, args] of calls) results.push(await client.callTool({ name, arguments: args }));
const version = client.getNegotiatedProtocolVersion?.() ?? transport.protocolVersion;
await client.close();
console.log(JSON.stringify({ version, tools, results }));
