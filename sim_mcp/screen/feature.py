"""What the screen tools add to the daemon."""

from sim_mcp.screen import held_touch
from sim_mcp.screen.clipboard import Clipboards
from sim_mcp.screen.state import ScreenState
from sim_mcp.screen.tools import inputs, reading
from sim_mcp.toolkit.feature import Feature

FEATURE = Feature(
    daemon_state=(Clipboards,),
    lease_state=(ScreenState,),
    on_lease_start=held_touch.resume,
    toolsets=(inputs.toolset, reading.toolset),
)
