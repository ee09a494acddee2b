"""Watching and mocking the HTTPS requests of a leased simulator."""

from sim_mcp.features.proxy.tools import control, flows
from sim_mcp.toolkit import Toolset

toolset = Toolset("net")
toolset.tools += control.toolset.tools + flows.toolset.tools
