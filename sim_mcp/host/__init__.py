"""The Mac that the daemon runs on: its processes and its files."""
