"""The companion's calls.

Whatever a unary call carries is copied to the Mac's log, so users' text goes only into `hid`,
as keys.
"""

import re
from collections.abc import Awaitable, Callable, Sequence
from typing import NoReturn, TypeVar

import trio
from pure_protobuf.message import BaseMessage

from sim_mcp.base.errors import Code, Failure
from sim_mcp.kinds.simulator.idb import messages as m
from sim_mcp.kinds.simulator.idb.grpc import Call, CallFailed
from sim_mcp.kinds.simulator.idb.process import IDB_DIED, IDB_FAILED, IDB_STUCK
from sim_mcp.screen.model.geometry import Point

M = TypeVar("M", bound=BaseMessage)
Connect = Callable[[], Awaitable[trio.abc.Stream]]
"""Raises a `Failure` whose outcome is `refused`."""

CALL_SECONDS = 15
"""Its own reads give up after 10."""
INPUT_SECONDS = 45
"""Its first input can take 36 to connect, after a slow boot."""
SILENCE_SECONDS = 20

ORIENTATIONS = ("portrait", "portrait_upside_down", "landscape_right", "landscape_left")
"""In the order of their numbers, which count from 0 when set and from 1 when read.

idb names a landscape for the device, and `sim_rotate` for the interface, which turns the other way.
"""

_SERVICE = "/idb.CompanionService/"
_INVALID_ARGUMENT, _UNIMPLEMENTED = 3, 12
# Nearly every failure has the same status, and the wording changes between releases.
_NO_ELEMENT = re.compile(r"no element at|point is empty|is outside|No translation object")
_NOT_BOOTED = re.compile(r"not booted|no longer booted")
_NOT_READY = re.compile(
    r"frontmost|not a running app|did not (respond|answer)|not (answering|responding)"
    r"|No translation object|guest reader failed"
    r"|display (is still chang|changed)|no active integrated"
)
_NO_WAY_IN = re.compile(
    r"(look up|vend) the dtuhidd|dtuhidd host XPC connection|liveness probe|SimulatorKit"
)
_JPEG_START = b"\xff\xd8\xff"
_JPEG_END = b"\xff\xd9"
_ROTATION_CHECKS = 20
_MAX_FRAME = 16 * 2**20


class Client:
    def __init__(self, connect: Connect) -> None:
        self._connect = connect

    async def tree(self) -> bytes:
        return (await self._call("accessibility_info", [m.AccessibilityRequest()], m.Content)).data

    async def element_at(self, point: Point) -> bytes | None:
        """A tree of one element, or None if nothing is there."""
        request = m.AccessibilityRequest(m.Point(*point))
        try:
            return (await self._call("accessibility_info", [request], m.Content)).data
        except Failure as failure:
            if _NO_ELEMENT.search(str(failure)):
                return None
            raise

    async def send_input(self, events: Sequence[m.HidEvent], seconds: float = 0) -> None:
        """Send events, whose own delays add up to `seconds`."""
        await self._call("hid", events, m.Empty, INPUT_SECONDS + seconds)

    async def screenshot(self, request: m.ScreenshotRequest) -> bytes:
        return (await self._call("screenshot", [request], m.Content)).data

    async def orientation(self) -> str | None:
        """The device's, which an app may ignore. None if it is unknown, or the device lies flat."""
        try:
            number = (await self._call("get_orientation", [m.Empty()], m.Number)).value
        except Failure as failure:
            if failure.code != IDB_FAILED:
                raise
            return None
        return ORIENTATIONS[number - 1] if 0 < number <= len(ORIENTATIONS) else None

    async def rotate(self, orientation: str) -> None:
        await self._call("set_orientation", [m.Number(ORIENTATIONS.index(orientation))], m.Empty)
        for _ in range(_ROTATION_CHECKS):
            if (now := await self.orientation()) in (orientation, None):
                return
            await trio.sleep(0.1)
        raise Failure(IDB_FAILED, f"The simulator stayed in {now}. Try again.", outcome="unknown")

    async def warn_of_memory(self) -> None:
        await self._call("simulate_memory_warning", [m.Empty()], m.Empty)

    async def stream_frames(
        self, start: m.VideoStart, on_frame: Callable[[bytes], None]
    ) -> NoReturn:
        """Pass on each JPEG for as long as they come, then raise why they stopped."""
        pending = bytearray()
        async with await self._connect() as stream:
            call = Call(stream, f"{_SERVICE}video_stream")
            with trio.move_on_after(SILENCE_SECONDS) as silence:
                try:
                    await call.send([bytes(m.VideoRequest(start))], last=False)
                    while (reply := await call.receive()) is not None and len(pending) < _MAX_FRAME:
                        searched = max(len(pending) - 1, 0)
                        if payload := m.VideoReply.loads(reply).payload:
                            pending += payload.data
                        while frame := _take_frame(pending, searched):
                            searched = 0
                            on_frame(frame)
                            silence.relative_deadline = SILENCE_SECONDS
                except CallFailed as error:
                    raise _failure("video_stream", error) from error
        raise Failure(IDB_FAILED, "idb_companion stopped sending frames.")

    async def _call(
        self, name: str, requests: Sequence[BaseMessage], reply: type[M], limit: float = 0
    ) -> M:
        # A long text is the same few events again and again, and encoding is slow.
        distinct = {id(request): request for request in requests}
        by_id = {key: bytes(request) for key, request in distinct.items()}
        encoded, limit = [by_id[id(request)] for request in requests], limit or CALL_SECONDS
        async with await self._connect() as stream:
            with trio.move_on_after(limit):
                try:
                    call = Call(stream, _SERVICE + name)
                    await call.send(encoded)
                    return reply.loads(await call.only_reply())
                except CallFailed as error:
                    raise _failure(name, error) from error
        message = (
            f"idb_companion did not answer `{name}` in {limit:.0f} s. Look before repeating it."
        )
        raise Failure(IDB_STUCK, message, outcome="unknown")


def _failure(name: str, error: CallFailed) -> Failure:
    said = " ".join(str(error).split())[:500].rstrip(".")
    message = f"idb_companion failed in `{name}`: {said}."
    if error.status is None:
        return Failure(IDB_DIED, f"{message} Look before repeating it.", outcome="unknown")
    if _NOT_BOOTED.search(said):
        return Failure(Code.NOT_BOOTED, message, outcome="refused")
    if name == "accessibility_info" and _NOT_READY.search(said):
        return Failure(Code.SCREEN_NOT_READY, message, outcome="refused")
    # A stream's events are acted on one by one, so even a bad one may have had others before it.
    is_refused = error.status == _UNIMPLEMENTED or bool(_NO_WAY_IN.search(said))
    is_refused = is_refused or (error.status == _INVALID_ARGUMENT and name != "hid")
    return Failure(IDB_FAILED, message, outcome="refused" if is_refused else "unknown")


def _take_frame(pending: bytearray, searched: int) -> bytes | None:
    """Cut out the first whole JPEG, whose end is known not to lie before `searched`."""
    start = pending.find(_JPEG_START)
    if start < 0 or (end := pending.find(_JPEG_END, max(start, searched))) < 0:
        return None
    frame = bytes(pending[start : end + len(_JPEG_END)])
    del pending[: end + len(_JPEG_END)]
    return frame
