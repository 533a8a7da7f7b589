"""MCP: stateless Streamable HTTP with JSON replies, and a bridge to it from stdio."""
