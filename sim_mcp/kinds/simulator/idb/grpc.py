"""A gRPC client for trio. Each call has a connection of its own, so closing that cancels it."""

from collections.abc import Iterable
from contextlib import suppress
from urllib.parse import unquote

import h2.config
import h2.connection
import h2.events
import h2.exceptions
import trio
from h2.settings import SettingCodes

MAX_MESSAGE = 64 * 2**20

_STREAM = 1
_PREFIX = 5
"""A flag for compression, and the length."""
_WINDOW = 16 * 2**20
_FRAME = 2**20
_CONFIGURATION = h2.config.H2Configuration(
    header_encoding="latin-1",
    validate_outbound_headers=False,
    normalize_outbound_headers=False,
    validate_inbound_headers=False,
    normalize_inbound_headers=False,
)


class CallFailed(Exception):
    """A call that failed, with gRPC's `status`, or None if the connection ended without one."""

    def __init__(self, status: int | None, message: str) -> None:
        super().__init__(message)
        self.status = status


class Call:
    """One call on a new connection, which its opener closes. Use it from one task."""

    def __init__(self, stream: trio.abc.Stream, path: str) -> None:
        self._stream = stream
        self._received = bytearray()
        self._headers: dict[str, str] = {}
        self._has_ended = False
        self._h2 = h2.connection.H2Connection(_CONFIGURATION)
        self._h2.initiate_connection()
        # The defaults would cut a screenshot into hundreds of frames, each to be acknowledged.
        sizes = {SettingCodes.INITIAL_WINDOW_SIZE: _WINDOW, SettingCodes.MAX_FRAME_SIZE: _FRAME}
        self._h2.update_settings(dict(sizes.items()))
        self._h2.max_inbound_frame_size = _FRAME
        self._h2.increment_flow_control_window(_WINDOW)
        request = {":method": "POST", ":scheme": "http", ":path": path, ":authority": "localhost"}
        request |= {"content-type": "application/grpc", "te": "trailers"}
        self._h2.send_headers(_STREAM, list(request.items()))

    async def send(self, messages: Iterable[bytes], *, last: bool = True) -> None:
        """Send messages. If the server ends the call first, `receive` says why."""
        data = memoryview(b"".join(b"\0" + len(each).to_bytes(4) + each for each in messages))
        while data and not self._has_ended:
            window = self._h2.local_flow_control_window(_STREAM)
            if room := min(window, self._h2.max_outbound_frame_size):
                self._h2.send_data(_STREAM, bytes(data[:room]))
                data = data[room:]
            else:
                await self._exchange()
        if last and not self._has_ended:
            self._h2.end_stream(_STREAM)
        await self._flush()

    async def receive(self) -> bytes | None:
        """The next reply, or None after the last. Raises `CallFailed`."""
        while len(self._received) < (end := _PREFIX + int.from_bytes(self._received[1:_PREFIX])):
            if end > MAX_MESSAGE:
                raise CallFailed(None, f"it sent a message of more than {MAX_MESSAGE:,} bytes")
            if self._has_ended:
                self._check_status()
                return None
            await self._exchange()
        message = bytes(self._received[_PREFIX:end])
        del self._received[:end]
        return message

    async def only_reply(self) -> bytes:
        reply = await self.receive()
        if reply is None or await self.receive() is not None:
            raise CallFailed(None, "it did not send exactly one reply")
        return reply

    def _check_status(self) -> None:
        status = self._headers.get("grpc-status", "")
        if not status.isdecimal():
            raise CallFailed(None, "the connection ended before its answer")
        if int(status):
            raise CallFailed(int(status), unquote(self._headers.get("grpc-message", "")))

    async def _flush(self) -> None:
        # A server that has hung up may have sent its status first.
        with suppress(trio.BrokenResourceError):
            if data := self._h2.data_to_send():
                await self._stream.send_all(data)

    async def _exchange(self) -> None:
        await self._flush()
        try:
            data = await self._stream.receive_some(_FRAME // 4)
            events = self._h2.receive_data(data)
        except (trio.BrokenResourceError, h2.exceptions.ProtocolError):
            data, events = b"", []
        self._has_ended = not data
        for event in events:
            match event:
                case h2.events.DataReceived():
                    self._received += event.data
                    self._h2.acknowledge_received_data(event.flow_controlled_length, _STREAM)
                case h2.events.ResponseReceived() | h2.events.TrailersReceived():
                    self._headers |= {str(name): str(value) for name, value in event.headers}
                case h2.events.StreamEnded() | h2.events.StreamReset():
                    self._has_ended = True
                case h2.events.ConnectionTerminated():
                    self._has_ended = True
