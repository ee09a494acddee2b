"""What device settings add to the daemon."""

from sim_mcp.features.controls import changes
from sim_mcp.features.controls.tools import configure, controls
from sim_mcp.toolkit.feature import Feature

FEATURE = Feature(on_hand_over=changes.undo, toolsets=(configure.toolset, controls.toolset))
