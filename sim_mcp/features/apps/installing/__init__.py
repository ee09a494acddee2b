"""Putting builds on a simulator, and knowing whose build it has."""
