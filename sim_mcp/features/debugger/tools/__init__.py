"""Debugging the app of a leased simulator, and reading the addresses of a crash."""

from sim_mcp.features.debugger.tools import breakpoints, inspecting, running, sessions, symbols
from sim_mcp.features.debugger.tools.shared import toolset

__all__ = ["breakpoints", "inspecting", "running", "sessions", "symbols", "toolset"]
