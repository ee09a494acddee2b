"""What building and testing add to the daemon."""

from sim_mcp.features.builds import actor, staleness
from sim_mcp.features.builds.service import XcodeBuilder
from sim_mcp.features.builds.tools import build, testing
from sim_mcp.toolkit.feature import Feature

FEATURE = Feature(
    daemon_state=(actor.Builds,),
    lease_state=(build.Launching,),
    on_daemon_start=actor.start,
    on_lease_start=staleness.watch_launches,
    services=(XcodeBuilder(),),
    toolsets=(build.toolset, testing.toolset),
)
