"""What the screen tools add to the daemon."""

from sim_mcp.core.lease.context import LeaseContext
from sim_mcp.screen import held_touch
from sim_mcp.screen.clipboard import Clipboards
from sim_mcp.screen.record import pictures
from sim_mcp.screen.state import ScreenState
from sim_mcp.screen.tools import inputs, reading
from sim_mcp.toolkit.feature import Feature


async def _start(lease: LeaseContext) -> None:
    pictures.start(lease)
    await held_touch.resume(lease)


FEATURE = Feature(
    daemon_state=(Clipboards,),
    lease_state=(ScreenState, pictures.Album),
    on_lease_start=_start,
    toolsets=(inputs.toolset, reading.toolset),
)
