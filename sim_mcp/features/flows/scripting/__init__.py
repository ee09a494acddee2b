"""A flow's variables and its JavaScript."""
