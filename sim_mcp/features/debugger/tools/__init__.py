"""The `debug_*` tools, and `symbolicate`."""
