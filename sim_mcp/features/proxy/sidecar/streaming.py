"""Keeping bodies out of mitmproxy's memory. This is the only module that changes its internals.

mitmproxy holds a whole body if an addon answers or replaces it, while a hook or a connection is
awaited, and when an HTTP/2 peer reads slowly. Here a body that nobody needs is dropped, one that
must wait does so on disk, and a file is sent piece by piece.

Two faults of its HTTP/2 are mended here too: see `Stream.make_server_connection` and
`_GetConnection`.
"""

# mypy: disable-error-code="import-not-found, misc"
import asyncio
import math
import pickle
import tempfile
from collections import defaultdict, deque
from collections.abc import Generator
from contextlib import suppress
from dataclasses import dataclass
from typing import IO, Any

from mitmproxy import ctx
from mitmproxy.addons import script
from mitmproxy.proxy import commands
from mitmproxy.proxy.layers import http as layers
from mitmproxy.proxy.layers.http import _http2

from sim_mcp.features.proxy.sidecar.samples import BODY_BYTES, Sample

Commands = Generator[Any, Any, None]

CHUNK_BYTES = 256 * 2**10
QUIET_SECONDS = 2
"""A body of unknown length that pauses this long may be waiting for the answer."""


class _Offset(int):
    """The place of an item in a queue's file."""


class SpillingQueue(deque[Any]):
    """A queue that keeps the items with `data` in a nameless file once it holds enough of them."""

    _held = 0
    _file: IO[bytes] | None = None

    def append(self, item: Any) -> None:
        if self._held > CHUNK_BYTES and _size(item):
            self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
            offset = self._file.seek(0, 2)
            pickle.dump(item, self._file)
            item = _Offset(offset)
        self._held += _size(item)
        super().append(item)

    def appendleft(self, item: Any) -> None:
        self._held += _size(item)
        super().appendleft(item)

    def popleft(self) -> Any:
        item = super().popleft()
        self._held -= _size(item)
        if self._file and isinstance(item, _Offset):
            self._file.seek(item)
            item = pickle.load(self._file)
        if self._file and not self:
            self.clear()
        return item

    def clear(self) -> None:
        super().clear()
        if self._file:
            self._file.close()
        self._file, self._held = None, 0


def _size(item: Any) -> int:
    return len(getattr(item, "data", b""))


@dataclass
class ChunkSentHook(commands.StartHook):
    """Holds a stream back until the addon's `chunk_sent` returns."""

    flow: Any


class Stream(layers.HttpStream):
    """One request and its answer. A message that is not marked `stream` loses its body."""

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self._paused_event_queue = SpillingQueue()
        self._changed = asyncio.Event()
        self.sent, self.received = Sample(), Sample()
        self.is_cancelled = False
        """Whether the app has given the request up."""
        self.file: tuple[IO[bytes], int] | None = None
        """What to send as the answer's body, and how many bytes of it."""

    def handle_event(self, event: Any) -> Commands:
        # Events come here on arrival, even while a hook keeps the stream from acting on them.
        if isinstance(event, layers.RequestData) and not self.sent.is_complete:
            self.sent.add(event.data)
        elif isinstance(event, layers.ResponseData) and not self.received.is_complete:
            self.received.add(event.data)
        self.sent.is_complete |= isinstance(event, layers.RequestEndOfMessage)
        self.received.is_complete |= isinstance(event, layers.ResponseEndOfMessage)
        self.is_cancelled |= isinstance(event, layers.RequestProtocolError)
        self._changed.set()
        return super().handle_event(event)  # type: ignore[no-any-return]

    async def wait_for_body(self) -> None:
        """Return once `sent` has all that it will get."""
        patience = None if "content-length" in self.flow.request.headers else QUIET_SECONDS
        with suppress(TimeoutError):
            while not (self.sent.is_complete or self.sent.size >= BODY_BYTES or self.is_cancelled):
                await asyncio.wait_for(self._next_event(), patience)

    async def wait_until_cancelled(self, seconds: float | None) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not self.is_cancelled:
                    await self._next_event()

    async def _next_event(self) -> None:
        self._changed.clear()
        await self._changed.wait()

    def release(self) -> None:
        """Free what it holds. Its cycles would keep that until the next full collection."""
        for sample in self.sent, self.received:
            sample.start, sample.is_complete = bytearray(), True
        if self.file:
            self.file[0].close()

    def check_invalid(self, request: bool) -> Any:
        # This is the first thing that is done with a new flow.
        self.flow.metadata["stream"] = self
        return super().check_invalid(request)

    def make_server_connection(self) -> Generator[Any, Any, bool]:
        is_made: bool = yield from super().make_server_connection()
        request = self.flow.request
        is_unframed = request.raw_content is None and "content-length" not in request.headers
        # HTTP/2 needs no length. Passed on as it is, an HTTP/1 server would see no body.
        if is_made and is_unframed and request.is_http2 and self.context.server.alpn != b"h2":
            request.headers["transfer-encoding"] = "chunked"
        return is_made

    def state_consume_request_body(self, event: Any) -> Commands:
        if not isinstance(event, layers.RequestData):
            yield from super().state_consume_request_body(event)

    def state_consume_response_body(self, event: Any) -> Commands:
        if not isinstance(event, layers.ResponseData):
            yield from super().state_consume_response_body(event)

    def state_stream_request_body(self, event: Any) -> Commands:
        yield from super().state_stream_request_body(event)
        if self._paused_event_queue and isinstance(event, layers.RequestData):
            yield ChunkSentHook(self.flow)

    def state_stream_response_body(self, event: Any) -> Commands:
        yield from super().state_stream_response_body(event)
        if self._paused_event_queue and isinstance(event, layers.ResponseData):
            yield ChunkSentHook(self.flow)

    def send_response(self, already_streamed: bool = False) -> Commands:
        if self.file:
            (file, left), client = self.file, self.context.client
            head = layers.ResponseHeaders(self.stream_id, self.flow.response, False)
            yield layers.SendHttp(head, client)
            while left:
                if chunk := file.read(min(left, CHUNK_BYTES)):
                    left -= len(chunk)
                    self.received.add(chunk)
                    yield layers.SendHttp(layers.ResponseData(self.stream_id, chunk), client)
                else:
                    self.flow.kill()  # The file has shrunk.
                if left:
                    yield ChunkSentHook(self.flow)
                    if (yield from self.check_killed(True)):
                        return
        yield from super().send_response(already_streamed or bool(self.file))


class _GetConnection(layers.GetHttpConnection):
    """A request for a server connection that is not answered with an earlier one's failure.

    mitmproxy repeats that for as long as the app keeps its own connection, as HTTP/2 does.
    """

    def connection_spec_matches(self, connection: Any) -> bool:
        return not connection.error and super().connection_spec_matches(connection)


class _H2Connection(_http2.BufferedH2Connection):
    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.stream_buffers: defaultdict[int, SpillingQueue] = defaultdict(SpillingQueue)


def install() -> None:
    layers.HttpStream, _http2.BufferedH2Connection = Stream, _H2Connection
    layers.GetHttpConnection = _GetConnection
    # It would drop the addon, and so the rules, when an upgrade replaces or moves the script.
    script.ReloadInterval = math.inf


def _handler(client_id: str) -> Any:
    return ctx.master.addons.get("proxyserver").connections.get(client_id)


async def drain(client_id: str) -> None:
    """Wait until what was written for this app's connection has left."""
    if handler := _handler(client_id):
        await handler.drain_writers()


def hang_up(client_id: str) -> None:
    if (handler := _handler(client_id)) and handler.client in handler.transports:
        handler.close_connection(handler.client)
