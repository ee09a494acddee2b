"""What the live view and recordings add to the daemon."""

from sim_mcp.core.lease.context import LeaseContext
from sim_mcp.features.video import recorder, remote_view, stream, stream_keys
from sim_mcp.features.video.service import SimulatorRecordings
from sim_mcp.features.video.tools import recording
from sim_mcp.features.video.tools import stream as stream_tools
from sim_mcp.kinds.simulator.orientation import Orientation
from sim_mcp.toolkit.feature import Feature


async def _start(lease: LeaseContext) -> None:
    await recorder.tell_if_ended(lease)
    await stream.resume(lease)


FEATURE = Feature(
    lease_state=(stream.Broadcast, Orientation),
    on_daemon_start=stream_keys.replace_outdated,
    before_grant=stream.order_if_asked,
    on_lease_start=_start,
    before_remote_release=recording.stop_for_borrower,
    lease_fields=lambda daemon, lease: {"streamUrl": stream.url_of(daemon, lease)},
    services=(SimulatorRecordings(),),
    toolsets=(recording.toolset, stream_tools.toolset),
    peer_tools=(remote_view.toolset,),
    artefact_folders=(recorder.FOLDER,),
)
