"""The start of a body, which is all that the proxy keeps of it."""

# mypy: disable-error-code="import-not-found"
import base64
import codecs
import re
import zlib
from typing import Any

from mitmproxy.net import encoding

BODY_BYTES = 256 * 2**10
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x1a\x1c\x1d\x1f]")


class Sample:
    def __init__(self, content: bytes = b"") -> None:
        self.start = bytearray()
        self.size = 0
        self.is_complete = False
        self.add(content)

    def add(self, chunk: bytes) -> None:
        self.start += chunk[: BODY_BYTES - len(self.start)]
        self.size += len(chunk)

    def unpacked(self, headers: Any) -> bytes | None:
        return decompress(bytes(self.start), headers.get("content-encoding", ""))

    def describe(self, headers: Any) -> dict[str, Any]:
        """The daemon's `Payload`."""
        body = self.unpacked(headers)
        return {
            "headers": list(headers.items(multi=True)),
            "size": self.size,
            "body": None if body is None else if_text(body[:BODY_BYTES]),
            "cut": max(self.size, len(body or b"")) > BODY_BYTES,
        }


def if_text(body: bytes) -> str | None:
    """The body in base64, if it is text."""
    # Protobuf is often valid UTF-8, and has no names by which to mask its secrets.
    if _CONTROL.search(body):
        return None
    try:
        # An incremental decoder does not mind a character that was cut in two.
        codecs.getincrementaldecoder("utf-8")().decode(body)
    except UnicodeDecodeError:
        return None
    return base64.b64encode(body).decode()


def decompress(start: bytes, coding: str) -> bytes | None:
    """Unpack little more than `BODY_BYTES`, whatever the ratio. None if it is not so packed."""
    limit, coding = BODY_BYTES + 1, coding.strip().lower()
    if not start or coding in ("", "identity"):
        return start
    try:
        if coding in ("gzip", "x-gzip", "deflate"):
            is_raw = coding == "deflate" and int.from_bytes(start[:2]) % 31
            return zlib.decompressobj(-15 if is_raw else 47).decompress(start, limit)
        if coding == "br":
            return _unbrotli(start, limit)
        if coding == "zstd":
            unpacker = encoding.zstd.ZstdDecompressor()
            if hasattr(unpacker, "stream_reader"):  # An older mitmproxy has another library.
                return bytes(unpacker.stream_reader(start).read(limit))
            return bytes(unpacker.decompress(start, limit))
    except Exception:  # noqa: BLE001 - each library has its own error
        return None
    return None


def _unbrotli(start: bytes, limit: int) -> bytes:
    unpacker, body = encoding.brotli.Decompressor(), bytearray()
    if hasattr(unpacker, "can_accept_more_data"):
        return bytes(unpacker.process(start, output_buffer_limit=limit))
    # Before version 1.2 it takes no limit, but a few bytes give at most one block of 16 MiB.
    for at in range(0, len(start), 8):
        body += unpacker.process(start[at : at + 8])[:limit]
        if len(body) >= limit:
            break
    return bytes(body)
