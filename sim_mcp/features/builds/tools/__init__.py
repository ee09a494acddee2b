"""The tools that build."""
