"""What apps write to stdout and stderr, which the unified log lacks."""
