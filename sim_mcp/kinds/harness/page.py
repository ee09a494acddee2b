"""A harness in a web view, which dials the daemon. Its page outlasts reloads, and so its lines."""

import itertools
import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import msgspec
import trio

from sim_mcp.base.errors import Code, Failure
from sim_mcp.kinds.harness import wire

RELOAD_SECONDS = 10.0
"""A page that stays away for longer has gone."""


class _Answer(msgspec.Struct):
    id: int
    body: msgspec.Raw = msgspec.Raw(b"null")
    error: str | None = None


class _Snapshot(msgspec.Struct):
    png: bytes


class PageSocket:
    """One connection. Whoever holds its socket sends what is in `outbox`, and calls `heard`."""

    def __init__(self) -> None:
        # Unbuffered, so that a request that its caller gave up on is never sent later.
        self._requests, self.outbox = trio.open_memory_channel[str](0)
        self._numbers = itertools.count()
        self._waiting: dict[int, trio.MemorySendChannel[_Answer]] = {}

    async def ask(self, route: str, arguments: dict[str, Any]) -> _Answer | None:
        """Send a request and return its answer, or None if the socket closed first."""
        number = next(self._numbers)
        self._waiting[number], answers = trio.open_memory_channel[_Answer](1)
        try:
            request = {"id": number, "route": route, **arguments}
            await self._requests.send(msgspec.json.encode(request).decode())
            return await answers.receive()
        except (trio.BrokenResourceError, trio.EndOfChannel):
            return None
        finally:
            self._waiting.pop(number, None)

    def heard(self, message: bytes) -> None:
        answer = wire.decode(message, _Answer)
        if asker := self._waiting.pop(answer.id, None):
            asker.send_nowait(answer)

    def close(self) -> None:
        self.outbox.close()
        for asker in self._waiting.values():
            asker.close()


class Page(wire.Link):
    def __init__(self) -> None:
        self._line: PageSocket | None = None
        self._returned = trio.Event()
        self._gone_at = trio.current_time() + RELOAD_SECONDS

    @property
    def is_connected(self) -> bool:
        return self._line is not None

    @property
    def has_gone(self) -> bool:
        return trio.current_time() >= self._gone_at

    @contextmanager
    def connected(self) -> Iterator[PageSocket]:
        # After a reload, the new line may open before the old one has closed.
        if self._line:
            self._line.close()
        self._line = line = PageSocket()
        self._gone_at = math.inf
        self._returned.set()
        try:
            yield line
        finally:
            line.close()
            if self._line is line:
                self._line, self._returned = None, trio.Event()
                self._gone_at = trio.current_time() + RELOAD_SECONDS

    async def get(self, route: str, **query: str) -> bytes:
        if (body := await self._ask(route, query)) is None:
            raise Failure(Code.SCREEN_NOT_READY, "The page is loading. Try again.")
        return wire.decode(body, _Snapshot).png if route == "snapshot" else body

    async def post(self, route: str, **body: Any) -> bytes:
        if (verdict := await self._ask(route, body)) is None:
            raise Failure(Code.INTERRUPTED, "The page closed or reloaded before it answered. Look.")
        return verdict

    async def _ask(self, route: str, arguments: dict[str, Any]) -> bytes | None:
        line = await self._await_line()
        with trio.move_on_after(wire.ANSWER_SECONDS):
            answer = await line.ask(route, arguments)
            if answer and answer.error is not None:
                raise wire.complaint(answer.error)
            return bytes(answer.body) if answer else None
        raise wire.no_answer()

    async def _await_line(self) -> PageSocket:
        with trio.move_on_at(self._gone_at):
            while not self._line:
                await self._returned.wait()
        if not self._line:
            message = "The page has closed. Open it again, then lease it anew."
            raise Failure(Code.UNREACHABLE, message, outcome="refused")
        return self._line
