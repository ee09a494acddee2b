"""Reading and driving the screen of whatever is leased."""

from sim_mcp.screen.tools import inputs, reading
from sim_mcp.screen.tools.common import toolset

__all__ = ["inputs", "reading", "toolset"]
