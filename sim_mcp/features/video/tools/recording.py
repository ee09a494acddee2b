"""Recording the screen of a leased simulator."""

from contextlib import suppress

from sim_mcp.base.actions import Action
from sim_mcp.base.errors import Failure
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.lease import news
from sim_mcp.core.lease.live import LiveLease
from sim_mcp.core.remote import calling_machine
from sim_mcp.features.video import recorder
from sim_mcp.toolkit import Effect, Fields, Leased, Toolset, perform
from sim_mcp.toolkit.remote import Remote
from sim_mcp.toolkit.saving import SaveTo, destination, saved

toolset = Toolset("ui")

_ENDED_EARLY = "It had already ended: after an hour, or as the simulator or the daemon restarted."
_COMES_LATER = "video_stop or lease_release brings the file to your machine."


class VideoStart(Leased):
    """Record the screen to an .mp4 until video_stop or the lease's end, for at most an hour."""


@toolset.tool(Effect.CHANGES)
async def video_start(daemon: Daemon, args: VideoStart) -> Fields:
    action = Action("video_start", "")
    path, under_way = await perform(daemon, args.lease_id, action, recorder.start, is_input=True)
    where = {"note": _COMES_LATER} if calling_machine() else {"path": str(path)}
    return {**where, "already_recording": under_way or None}


class VideoStop(Leased):
    """Finish the recording and get its path."""

    save_to: SaveTo = None


@toolset.tool(Effect.CHANGES, remote=Remote(results=("path",), copy_to="save_to"))
async def video_stop(daemon: Daemon, args: VideoStop) -> Fields:
    action, wanted = Action("video_stop", ""), destination(args.save_to)
    movie = await perform(daemon, args.lease_id, action, recorder.stop, is_input=True)
    return {
        "path": await saved(movie.path, wanted),
        "duration_sec": round(movie.seconds, 1),
        "bytes": movie.size,
        "note": _ENDED_EARLY if movie.ended_early else None,
    }


async def stop_for_borrower(daemon: Daemon, live: LiveLease) -> None:
    """Finish a recording that is under way, so that the release's reply takes its file along."""
    if recorder.is_wanted(daemon, live.record.udid):
        action = Action("video_stop", "")
        with suppress(Failure):
            # Not as an input: a release must not wait for a long one.
            movie = await perform(daemon, live.record.id, action, recorder.stop, is_input=False)
            news.tell(daemon, live, {"video": str(movie.path)})
