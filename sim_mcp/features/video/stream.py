"""A lease's live view: one capture, shown to any number of viewers.

Only the newest frame is kept. A viewer takes that one whenever it is ready for another, so a slow
viewer skips frames and holds up nobody. The key in the URL opens this view and nothing else.
"""

import hmac
import logging
from collections.abc import AsyncGenerator
from functools import partial

import trio

from actors import Reply, Request, answers
from sim_mcp.base.errors import Code, Failure
from sim_mcp.core.actor import DaemonActor, ask
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.feature import LeaseState
from sim_mcp.core.lease.context import LeaseContext
from sim_mcp.core.model.records import Lease
from sim_mcp.features.video import capture, stream_keys
from sim_mcp.kinds.simulator import companion
from sim_mcp.kinds.simulator.driver_choice import choose_driver
from sim_mcp.kinds.simulator.orientation import Orientation
from sim_mcp.kinds.simulator.programs import AXE

log = logging.getLogger(__name__)

NAME = "stream"
FIRST_PAUSE = 0.25
LONGEST_PAUSE = 30
STEADY_SECONDS = 30


class Broadcast(LeaseState):
    """A lease's newest frame. A viewer may come before the capture has begun."""

    def __init__(self) -> None:
        self.frame: bytes | None = None
        self.lease: LeaseContext | None = None
        self._published_at = 0.0
        self.number = 0
        self._closings = 0
        self._changed = trio.Event()

    @property
    def frame_age(self) -> float:
        return trio.current_time() - self._published_at

    async def turns(self) -> int:
        """The quarter turns, clockwise, that a frame of the unrotated display needs."""
        return await Orientation.of(self.lease).turns(self.lease) if self.lease else 0

    def publish(self, frame: bytes | None) -> None:
        self.frame, self._published_at = frame, trio.current_time()
        self.number += 1
        self._changed.set()
        self._changed = trio.Event()

    def close(self) -> None:
        """Send the present viewers away."""
        self._closings += 1
        self.publish(None)

    def frames(self) -> AsyncGenerator[bytes, None]:
        # Counted now: a generator's body would not start until its first read.
        return self._frames_until_closed(self._closings)

    async def _frames_until_closed(self, closings: int) -> AsyncGenerator[bytes, None]:
        while self._closings == closings:
            changed = self._changed
            if self.frame:
                yield self.frame
            await changed.wait()


class AwaitFrame(Request[None]):
    """A request that is answered once frames flow, or with the reason that they do not."""


class Stream(DaemonActor):
    def __init__(self, lease: LeaseContext) -> None:
        self._lease = lease
        self._broadcast = Broadcast.of(lease)
        self._broadcast.lease = lease
        self._pause = FIRST_PAUSE
        self._waiting: list[Reply[None]] = []
        self._trouble: Failure | None = None

    async def start(self) -> None:
        self._capture()

    @answers(AwaitFrame)
    def _await_frame(self, _: AwaitFrame, reply: Reply[None]) -> None:
        if self._trouble:
            reply.fail(self._trouble.with_details())
        elif self._broadcast.frame:
            reply.send(None)
        else:
            self._waiting.append(reply)

    def _capture(self) -> None:
        self._trouble = None
        ended = partial(self._capture_ended, trio.current_time())
        self.job("capture", self._follow, done=ended, failed=ended)

    async def _follow(self) -> Failure:
        lease = self._lease
        if companion.serving(lease.daemon, lease.live).name == "idb":
            session = companion.session_of(lease)
            failure = await capture.idb_frames(session.client, self._publish)
            if self._broadcast.frame or not lease.daemon.runner.has(AXE):
                return failure
        return await capture.axe_frames(lease.daemon.runner, lease.udid, self._publish)

    def _publish(self, frame: bytes) -> None:
        self.show("live")
        self._broadcast.publish(frame)
        while self._waiting:
            self._waiting.pop().send(None)

    def _capture_ended(self, began: float, why: Failure) -> None:
        if trio.current_time() - began > STEADY_SECONDS:
            self._pause = FIRST_PAUSE
        if self._pause < LONGEST_PAUSE:
            log.warning("the stream of %s will restart: %s", self._lease.udid, why)
        self.show(f"restarting in {self._pause:g} s: {why}")
        self._trouble = why
        self._broadcast.publish(None)
        while self._waiting:
            self._waiting.pop().fail(why.with_details())
        self.after(self._pause, self._capture)
        self._pause = min(self._pause * 2, LONGEST_PAUSE)

    async def cleanup(self) -> None:
        self._broadcast.close()


def url_of(daemon: Daemon, lease: Lease) -> str | None:
    key = stream_keys.read(daemon, lease.udid) if lease.ready else None
    return key and f"{daemon.url}/stream/{key}.mjpeg"


def find(daemon: Daemon, key: str, borrower: str | None = None) -> Broadcast | None:
    """The view with this key. Another machine finds only those of its own leases."""
    for live in daemon.live_leases.values():
        known = stream_keys.read(daemon, live.record.udid)
        if known and hmac.compare_digest(known.encode(), key.encode()):
            return Broadcast.of(live) if borrower in (None, live.record.ticket.borrower) else None
    return None


def order(daemon: Daemon, udid: str) -> None:
    """Give the device's lease a stream, which `resume` then starts."""
    if (choice := choose_driver(daemon)).name is None:
        raise Failure(Code.MISSING_PROGRAM, choice.reason, outcome="refused")
    if choice.name == "axe":
        daemon.runner.find(AXE)
    stream_keys.ensure(daemon, udid)


async def order_if_asked(daemon: Daemon, lease: Lease) -> list[str]:
    try:
        if lease.ticket.stream:
            order(daemon, lease.udid)
    except Failure as failure:
        return [f"There is no stream. {failure}"]
    return []


async def resume(lease: LeaseContext) -> None:
    if stream_keys.read(lease.daemon, lease.udid):
        lease.helpers.ensure(NAME, partial(Stream, lease))


async def start(lease: LeaseContext) -> None:
    """Start the stream, and wait for frames. A new stream that gives none is not kept."""
    is_new = not stream_keys.read(lease.daemon, lease.udid)
    order(lease.daemon, lease.udid)
    try:
        await ask(lease.helpers.ensure(NAME, partial(Stream, lease)), AwaitFrame())
        await lease.daemon.ledger.flush()
    except Failure as failure:
        if is_new:
            await stop(lease)
        raise failure.with_details(outcome="refused") from failure


async def stop(lease: LeaseContext) -> bool:
    """Stop the stream for good, and return whether there was one."""
    stream_keys.forget(lease.daemon, lease.udid)
    stopped = await lease.helpers.stop(NAME)
    await lease.daemon.ledger.flush()
    return stopped
