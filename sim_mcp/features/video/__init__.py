"""A simulator's screen in motion: the live view and recordings."""
