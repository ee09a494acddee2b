"""The protocol's framing: a `Content-Length` header, a blank line, then that many bytes of JSON."""

import re
from collections.abc import Iterator
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from sim_mcp.base.errors import Failure

ADAPTER_FAILED = "adapter_failed"
DEBUGGER_REFUSED = "debugger_refused"

T = TypeVar("T")

MAX_HEADER = 1024
MAX_BODY = 32 * 2**20

_BLANK_LINE = b"\r\n\r\n"
_LENGTH = re.compile(rb"^Content-Length: *(\d{1,12}) *\r?$", re.IGNORECASE | re.MULTILINE)


class Event(Struct, tag="event"):
    event: str
    body: dict[str, Any] | None = None


class Response(Struct, tag="response"):
    request_seq: int
    success: bool
    message: str | None = None
    body: dict[str, Any] | None = None

    @property
    def complaint(self) -> str:
        # Releases differ in where they put it.
        match self.body:
            case {"error": {"format": str(text)}}:
                return text.strip()
        return (self.message or "no reason given").strip()


class ReverseRequest(Struct, tag="request"):
    """The adapter sends these only to clients that offer to serve them."""


Message = Event | Response | ReverseRequest

_decoder: msgspec.json.Decoder[Message] = msgspec.json.Decoder(Message)


def encode_request(seq: int, command: str, arguments: dict[str, Any]) -> bytes:
    body = msgspec.json.encode(
        {"seq": seq, "type": "request", "command": command, "arguments": arguments}
    )
    return b"Content-Length: %d%b%b" % (len(body), _BLANK_LINE, body)


def adapter_failed(what: str) -> Failure:
    message = f"lldb-dap {what}. Call debug_attach or debug_launch to start again."
    return Failure(ADAPTER_FAILED, message)


def decoded(body: dict[str, Any] | None, kind: type[T]) -> T:
    try:
        return msgspec.convert(body or {}, kind)
    except msgspec.ValidationError as error:
        raise adapter_failed(f"sent an unexpected message ({error})") from error


class Parser:
    """A parser for chunks of any size. Once it has raised `Failure` it is of no further use."""

    def __init__(self) -> None:
        self._buffer = bytearray()
        self._length: int | None = None

    def feed(self, chunk: bytes | bytearray) -> Iterator[Message]:
        self._buffer += chunk
        while (length := self._body_length()) is not None and len(self._buffer) >= length:
            # Values are copied from the debuggee's memory, which need not be UTF-8.
            text = self._buffer[:length].decode(errors="replace")
            del self._buffer[:length]
            self._length = None
            try:
                yield _decoder.decode(text)
            except (msgspec.DecodeError, RecursionError) as error:
                raise adapter_failed(f"sent an unreadable message ({error})") from error

    def _body_length(self) -> int | None:
        if self._length is None:
            end = self._buffer.find(_BLANK_LINE, 0, MAX_HEADER)
            if end < 0 and len(self._buffer) < MAX_HEADER:
                return None
            if end < 0 or not (found := _LENGTH.search(bytes(self._buffer[:end]))):
                raise adapter_failed(f"sent {bytes(self._buffer[:60])!r} in place of a header")
            if int(found[1]) > MAX_BODY:
                raise adapter_failed(f"sent a message of more than {MAX_BODY:,} bytes")
            self._length = int(found[1])
            del self._buffer[: end + len(_BLANK_LINE)]
        return self._length
