"""The live view of a simulator that another Mac has lent. It costs nothing while nobody watches."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from functools import partial

import trio

from sim_mcp.base.errors import Code, Failure
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.remote import calling_machine
from sim_mcp.features.video import stream
from sim_mcp.toolkit import Answer, Arguments, Effect, Picture, Seconds, Toolset
from sim_mcp.toolkit.remote import FOR_PEERS
from sim_mcp.toolkit.router import Router, router_of

toolset = Toolset(FOR_PEERS)

WAIT_SECONDS = 20
RETRY_SECONDS = 1


class StreamFrame(Arguments):
    """Get a live view's newest frame, once that is another than the one numbered `seen`."""

    key: str
    seen: int = 0
    wait_sec: Seconds = 0


@toolset.tool(Effect.READS)
async def stream_frame(daemon: Daemon, args: StreamFrame) -> Answer:
    if not (broadcast := stream.find(daemon, args.key, calling_machine())):
        raise Failure(Code.NOT_FOUND, "No stream has this key.")
    with trio.move_on_after(args.wait_sec):
        async with aclosing(broadcast.frames()) as frames:
            async for _ in frames:
                if broadcast.number != args.seen:
                    break
    if not (frame := broadcast.frame) or broadcast.number == args.seen:
        return Answer({"number": args.seen})
    fields = {"number": broadcast.number, "age": broadcast.frame_age}
    return Answer(fields | {"turns": await broadcast.turns()}, None, Picture(frame, "image/jpeg"))


class RemoteView:
    """One viewer's stand-in for another Mac's `Broadcast`."""

    def __init__(self, router: Router, host: str, key: str) -> None:
        self._ask = partial(router.forward, host, stream_frame.__name__)
        self._key = key
        self._latest = Answer({})

    async def update(self, wait: float) -> None:
        seen = self._latest.fields.get("number", 0)
        self._latest = await self._ask({"key": self._key, "seen": seen, "wait_sec": wait})

    @property
    def frame_age(self) -> float:
        return float(self._latest.fields["age"])

    async def turns(self) -> int:
        return int(self._latest.fields["turns"])

    async def frames(self) -> AsyncGenerator[bytes, None]:
        while True:
            if picture := self._latest.picture:
                yield picture.data
            try:
                await self.update(WAIT_SECONDS)
            except Failure as failure:
                if failure.code != Code.UNREACHABLE:
                    return
                self._latest = Answer({})
                await trio.sleep(RETRY_SECONDS)


async def find(daemon: Daemon, key: str) -> stream.Broadcast | RemoteView | None:
    """The view with this key, on this Mac or another."""
    if not (router := router_of(daemon)) or not (host := router.host_of(key)):
        return stream.find(daemon, key)
    view = RemoteView(router, host, key.removesuffix(f"@{host}"))
    try:
        await view.update(0)
    except Failure as failure:
        # An outage is not the stream's end.
        return view if failure.code == Code.UNREACHABLE else None
    return view
