"""The `net_*` tools."""
