"""Saved flows in Maestro's format: loading, running and exporting them."""
