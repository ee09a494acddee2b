"""How commands reach a running daemon, and read its replies."""
