"""REST and MCP: a message becomes a call, and an outcome becomes a reply."""
