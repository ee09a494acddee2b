"""A device's settings: changing them, and restoring them at hand-over."""
