"""Watching and mocking the HTTPS requests of a leased simulator."""
