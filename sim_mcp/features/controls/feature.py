"""What device settings add to the daemon."""

from sim_mcp.features.controls import changes, clipboard
from sim_mcp.features.controls.service import DeviceControls
from sim_mcp.features.controls.tools import configure, controls
from sim_mcp.toolkit.feature import Feature

FEATURE = Feature(
    before_grant=clipboard.restore_for_another_session,
    on_lease_start=clipboard.watch,
    on_hand_over=changes.undo,
    services=(DeviceControls(),),
    toolsets=(configure.toolset, controls.toolset),
)
