"""A lease's screen recording. However its actor is stopped, the file is finished first."""

import time
from functools import partial
from pathlib import Path

import trio
from msgspec import Struct

from actors import Policy, Reply, Request, answers
from sim_mcp.base.errors import Failure
from sim_mcp.core.actor import DaemonActor, ask
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.lease import news
from sim_mcp.core.lease.context import LeaseContext
from sim_mcp.core.undo_log import HelperRecord
from sim_mcp.features.video.capture import FINISH_RECORDING, movie_seconds, record

NAME = "video"
FOLDER = "sim-mcp-videos"
_FILE = HelperRecord(NAME, str)
LONGEST_SECONDS = 3600
# A restart would record over the file.
RECORDER = Policy(restarts=0, escalate=False, stop_allowance=FINISH_RECORDING.grace + 3)


class Movie(Struct, frozen=True):
    path: Path
    seconds: float
    size: int
    ended_early: bool


class AwaitStart(Request[None]):
    """Begin recording. Answered when it has begun, or with the reason that it has not."""


class Recorder(DaemonActor):
    def __init__(self, lease: LeaseContext, path: Path) -> None:
        self._lease = lease
        self._path = path

    @answers(AwaitStart)
    def _begin(self, _: AwaitStart, reply: Reply[None]) -> None:
        self.show(self._path.name)
        runner, udid = self._lease.daemon.runner, self._lease.udid
        work = partial(record, runner, udid, self._path, partial(reply.send, None))
        ended = partial(self._ended, reply)
        self.job("record", work, done=ended, failed=ended)
        self.after(LONGEST_SECONDS, self.ref.stop)

    def _ended(self, reply: Reply[None], why: Failure) -> None:
        reply.fail(why)
        self.ref.stop()


async def start(lease: LeaseContext) -> tuple[Path, bool]:
    """Start recording, and return the file and whether it was already being recorded."""
    daemon, udid = lease.daemon, lease.udid
    if lease.helpers.find(NAME) and (under_way := _path(lease)):
        return under_way, True
    path = daemon.temporary_folder / FOLDER / f"{udid}-{time.time_ns() // 1000}.mp4"
    await trio.Path(path.parent).mkdir(0o700, parents=True, exist_ok=True)
    try:
        await ask(
            lease.helpers.ensure(NAME, partial(Recorder, lease, path), RECORDER), AwaitStart()
        )
        _FILE.note(daemon, udid, str(path))
        await daemon.ledger.flush()
    except Failure:
        await lease.helpers.stop(NAME)
        _FILE.note(daemon, udid, None)
        await trio.Path(path).unlink(missing_ok=True)
        raise
    return path, False


async def stop(lease: LeaseContext) -> Movie:
    if not (path := _path(lease)):
        message = "This lease is not recording. Call video_start first."
        raise Failure("not_recording", message, outcome="refused")
    was_recording = await lease.helpers.stop(NAME)
    _FILE.note(lease.daemon, lease.udid, None)
    seconds = await trio.to_thread.run_sync(movie_seconds, path)
    if seconds is None:
        message = (
            "The recorder ended without finishing its file, which will not play. If video_start "
            "now says that a recording is in progress, the simulator needs a reboot."
        )
        raise Failure("video_unfinished", message, path=str(path))
    return Movie(path, seconds, (await trio.Path(path).stat()).st_size, not was_recording)


async def tell_if_ended(lease: LeaseContext) -> None:
    """A recorder does not outlast its lease's actor."""
    if _path(lease):
        ended = "The recording ended as the daemon restarted. video_stop gives its file."
        news.tell(lease.daemon, lease.live, {"video_ended": ended})


def is_wanted(daemon: Daemon, udid: str) -> bool:
    """Whether a recording was started, and its file not yet asked for."""
    return bool(_FILE.read(daemon, udid))


def _path(lease: LeaseContext) -> Path | None:
    recorded = _FILE.read(lease.daemon, lease.udid)
    return Path(recorded) if recorded else None
