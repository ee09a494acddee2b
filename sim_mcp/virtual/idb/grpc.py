"""The server's side of gRPC on one HTTP/2 connection, with a thread for each call.

It reads and writes frames itself, because importing `h2` takes longer than the rest of a start.
"""

from __future__ import annotations

import contextlib
import threading

import hpack

TYPE_CHECKING = False
if TYPE_CHECKING:
    import socket
    from collections.abc import Callable

INVALID_ARGUMENT, FAILED_PRECONDITION, UNIMPLEMENTED, INTERNAL = 3, 9, 12, 13

_PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
_DATA, _HEADERS, _RESET, _SETTINGS, _PING, _WINDOW_UPDATE, _CONTINUATION = 0, 1, 3, 4, 6, 8, 9
_END_STREAM, _ACK, _END_HEADERS, _PADDED, _PRIORITY = 1, 1, 4, 8, 32
_INITIAL_WINDOW_SETTING, _MAX_STREAMS_SETTING = 4, 3
_FRAME_BYTES, _FIRST_WINDOW = 16384, 65535
_REPLY_HEADERS = [(":status", "200"), ("content-type", "application/grpc")]


class Status(Exception):
    """Ends a call with this gRPC status."""

    def __init__(self, code: int, text: str) -> None:
        super().__init__(text)
        self.code = code
        self.text = text


class Cancelled(Exception):
    """The client reset the call, or closed its connection."""


def not_modelled(what: str) -> Status:
    return Status(UNIMPLEMENTED, f"virtual Mac: not modelled: {what}")


class Stream:
    """One call. Its methods raise `Cancelled` once the client has left."""

    def __init__(self, connection: Connection, number: int, headers: dict[str, str]) -> None:
        self.headers = headers
        self.messages: list[bytes] = []
        self.cancelled = False
        self.request_ended = False
        self.window = connection.initial_window
        self._connection = connection
        self._changed = connection.changed
        self._number = number
        self._partial = b""
        self._taken = 0
        self._answering = False

    def feed(self, data: bytes) -> None:
        self._partial += data
        while len(self._partial) >= (end := 5 + int.from_bytes(self._partial[1:5])):
            self.messages.append(self._partial[5:end])
            self._partial = self._partial[end:]

    def _wait(self, until: Callable[[], object], seconds: float | None = None) -> bool:
        with self._changed:
            came = self._changed.wait_for(lambda: self.cancelled or until(), seconds)
        if self.cancelled:
            raise Cancelled
        return bool(came)

    def sleep(self, seconds: float) -> None:
        self._wait(lambda: False, seconds)

    def poll(self, seconds: float | None) -> bool:
        """Whether `receive` would return at once, after waiting this long for that."""
        return self._wait(lambda: self._taken < len(self.messages) or self.request_ended, seconds)

    def receive(self) -> bytes | None:
        """The next message, or None after the last."""
        self.poll(None)
        if self._taken == len(self.messages):
            return None
        self._taken += 1
        return self.messages[self._taken - 1]

    def send(self, message: bytes) -> None:
        connection = self._connection
        if not self._answering:
            self._answering = True
            connection.write_headers(self._number, _REPLY_HEADERS, 0)
        rest = memoryview(b"\0" + len(message).to_bytes(4) + message)
        while rest:
            with self._changed:
                self._wait(lambda: min(self.window, connection.window) > 0)
                size = min(len(rest), self.window, connection.window, _FRAME_BYTES)
                self.window -= size
                connection.window -= size
            connection.write(_DATA, 0, self._number, bytes(rest[:size]))
            rest = rest[size:]

    def finish(self, code: int, text: str = "") -> None:
        """A call that fails before its first message is answered with headers alone."""
        headers = [*([] if self._answering else _REPLY_HEADERS), ("grpc-status", str(code))]
        if text:
            plain = (chr(b) if 32 <= b < 127 and b != 37 else f"%{b:02X}" for b in text.encode())
            headers.append(("grpc-message", "".join(plain)))
        with self._changed:
            self._connection.streams.pop(self._number, None)
        if not self.cancelled:
            self._connection.write_headers(self._number, headers, _END_STREAM)


class Connection:
    def __init__(self, client: socket.socket, answer: Callable[[Stream], None]) -> None:
        self.changed = threading.Condition()
        self.streams: dict[int, Stream] = {}
        self.window = self.initial_window = _FIRST_WINDOW
        self._socket = client
        self._answer = answer
        self._writing = threading.Lock()
        self._decoder = hpack.Decoder()
        self._header_block = b""
        self._headers_end_request = False

    def serve(self) -> None:
        """Read frames until the client leaves or breaks the protocol."""
        try:
            with self._socket.makefile("rb") as source:
                self.write(_SETTINGS, 0, 0, _MAX_STREAMS_SETTING.to_bytes(2) + (100).to_bytes(4))
                if source.read(len(_PREFACE)) != _PREFACE:
                    return
                while len(head := source.read(9)) == 9:
                    size = int.from_bytes(head[:3])
                    if size > _FRAME_BYTES or len(body := source.read(size)) < size:
                        return
                    self._take(head[3], head[4], int.from_bytes(head[5:]) & 0x7FFFFFFF, body)
        except (OSError, hpack.HPACKError):
            pass
        finally:
            with self.changed:
                for stream in self.streams.values():
                    stream.cancelled = True
                self.changed.notify_all()
            with self._writing:
                self._socket.close()

    def _take(self, kind: int, flags: int, number: int, body: bytes) -> None:
        if kind == _DATA and body:
            for window in (0, number) if not flags & _END_STREAM else (0,):
                self.write(_WINDOW_UPDATE, 0, window, len(body).to_bytes(4))
        elif kind in (_SETTINGS, _PING) and not flags & _ACK:
            self.write(kind, _ACK, 0, body if kind == _PING else b"")
        if kind in (_DATA, _HEADERS) and flags & _PADDED and body:
            body = body[1 : len(body) - body[0]]
        with self.changed:
            stream = self.streams.get(number)
            if kind in (_HEADERS, _CONTINUATION):
                self._take_headers(kind, flags, number, body)
            elif kind == _SETTINGS:
                self._take_settings(body)
            elif kind == _WINDOW_UPDATE and not number:
                self.window += int.from_bytes(body)
            elif kind == _WINDOW_UPDATE and stream:
                stream.window += int.from_bytes(body)
            elif kind == _RESET and stream:
                stream.cancelled = True
            elif kind == _DATA and stream:
                stream.feed(body)
                stream.request_ended = bool(flags & _END_STREAM)
            self.changed.notify_all()

    def _take_headers(self, kind: int, flags: int, number: int, body: bytes) -> None:
        if kind == _HEADERS:
            self._header_block = body[5:] if flags & _PRIORITY else body
            self._headers_end_request = bool(flags & _END_STREAM)
        else:
            self._header_block += body
        if flags & _END_HEADERS:
            pairs = self._decoder.decode(self._header_block)
            stream = Stream(self, number, {str(name): str(value) for name, value in pairs})
            stream.request_ended = self._headers_end_request
            self.streams[number] = stream
            threading.Thread(target=self._answer, args=[stream], daemon=True).start()

    def _take_settings(self, body: bytes) -> None:
        for at in range(0, len(body), 6):
            if int.from_bytes(body[at : at + 2]) == _INITIAL_WINDOW_SETTING:
                growth = int.from_bytes(body[at + 2 : at + 6]) - self.initial_window
                self.initial_window += growth
                for stream in self.streams.values():
                    stream.window += growth

    def write_headers(self, number: int, headers: list[tuple[str, str]], flags: int) -> None:
        # With a new encoder, no block depends on another, so threads may send them in any order.
        fields = [hpack.NeverIndexedHeaderTuple(*header) for header in headers]
        block = hpack.Encoder().encode(fields, huffman=False)
        self.write(_HEADERS, flags | _END_HEADERS, number, block)

    def write(self, kind: int, flags: int, number: int, body: bytes) -> None:
        frame = len(body).to_bytes(3) + bytes([kind, flags]) + number.to_bytes(4) + body
        # The reading thread notices a client that has left.
        with self._writing, contextlib.suppress(OSError):
            self._socket.sendall(frame)
