"""Simulators: the one kind of target that the daemon boots, creates and deletes."""
