"""What building and testing add to the daemon."""

from sim_mcp.features.builds import actor, launches, on_other_mac
from sim_mcp.features.builds.service import XcodeBuilder
from sim_mcp.features.builds.tools import build, testing
from sim_mcp.toolkit.feature import Feature

FEATURE = Feature(
    daemon_state=(actor.Builds, build.Launching),
    on_daemon_start=actor.start,
    on_lease_start=launches.watch_launches,
    services=(XcodeBuilder(),),
    on_remote_reply=launches.check_remote_launch,
    toolsets=(build.toolset, testing.toolset),
    peer_tools=(build.for_peers, on_other_mac.toolset),
)
