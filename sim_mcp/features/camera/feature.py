"""What the camera adds to the daemon."""

from sim_mcp.features.camera import actor, tools
from sim_mcp.toolkit.feature import Feature

FEATURE = Feature(
    on_lease_start=actor.tell_if_lost, on_hand_over=actor.undo, toolsets=(tools.toolset,)
)
