"""The process that scales pictures."""
