"""A live lease: its actor, and what its calls work with."""
