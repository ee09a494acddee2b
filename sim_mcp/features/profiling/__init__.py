"""Profiling an app with Instruments."""
