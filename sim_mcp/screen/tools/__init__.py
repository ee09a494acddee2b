"""The `ui_*` tools, and `clipboard`."""
