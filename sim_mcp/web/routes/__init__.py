"""The routes other than /mcp. `http` registers each."""
