"""The MCP server, a client of the API. Only `server` imports the optional SDK."""
