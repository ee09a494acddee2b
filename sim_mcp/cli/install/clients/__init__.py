"""The MCP clients that `sim-mcp install` knows, and edits to the text of their files."""
