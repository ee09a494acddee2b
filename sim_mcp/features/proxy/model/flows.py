"""A request that passed through a proxy, and the ways to show it. Every way masks credentials."""

from http.client import responses
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from sim_mcp.base.masking import mask_header, mask_text

SHORT_URL = 300
_FLOW_BYTES = 800
_ITEM_BYTES = 200
"""What Python needs for a flow, and for a header or a message, besides their characters."""


class Payload(Struct, frozen=True):
    headers: list[tuple[str, str]] = []
    size: int = 0
    """Of the body, in bytes as they were sent."""
    body: bytes | None = None
    """Decompressed UTF-8, as one emoji makes a string four times the size. None if not kept."""
    cut: bool = False
    dropped: bool = False

    @property
    def masked_text(self) -> str:
        return mask_text((self.body or b"").decode("utf-8-sig", "ignore"))

    def header(self, wanted: str) -> str:
        return next((value for name, value in self.headers if name.lower() == wanted), "")

    @property
    def masked_headers(self) -> list[tuple[str, str]]:
        return [(name, mask_header(name, value)) for name, value in self.headers]

    @property
    def omission(self) -> str | None:
        if self.body is None and self.size:
            return (
                f"{self.size:,} bytes, {'dropped to save memory' if self.dropped else 'not text'}"
            )
        return f"only the start of {self.size:,} bytes was kept" if self.cut else None

    def without_body(self) -> "Payload":
        return replace(self, body=None, dropped=True) if self.body else self


class Message(Payload, frozen=True):
    """One message of a WebSocket."""

    from_app: bool = False
    ts: int = 0


class Socket(Struct, frozen=True):
    count: int
    latest: list[Message]
    close_code: int | None = None


class Flow(Struct, frozen=True):
    key: str
    """The proxy's own name for it, which pairs its reports."""
    generation: int
    ts: int
    method: str
    url: str
    """As the app asked for it."""
    request: Payload
    id: int = 0
    version: str = "HTTP/1.1"
    rule: int | None = None
    sent_to: str | None = None
    status: int | None = None
    response: Payload | None = None
    socket: Socket | None = None
    error: str | None = None
    ms: int | None = None
    """None until it has ended."""
    cancelled: bool = False
    """The app gave it up, as apps do all the time."""
    tls_refused: bool = False
    """The app rejected the proxy's certificate, so only the host is known."""

    @property
    def failed(self) -> bool:
        return bool(self.error) or (self.status or 0) >= 400

    @property
    def is_pending(self) -> bool:
        return self.ms is None and self.status is None

    @property
    def payloads(self) -> list[Payload]:
        messages = self.socket.latest if self.socket else []
        return [self.request, *filter(None, [self.response]), *messages]

    @property
    def body_bytes(self) -> int:
        """The memory that `without_bodies` frees."""
        return sum(len(payload.body or b"") for payload in self.payloads)

    @property
    def total_bytes(self) -> int:
        payloads = self.payloads
        headers = [header for payload in payloads for header in payload.headers]
        strings = [self.url, self.sent_to, self.error, *(text for each in headers for text in each)]
        structure = _FLOW_BYTES + _ITEM_BYTES * (len(headers) + len(payloads))
        return structure + sum(map(_most_bytes, filter(None, strings))) + self.body_bytes

    def without_bodies(self) -> "Flow":
        response = self.response and self.response.without_body()
        socket = self.socket and replace(self.socket, latest=[])
        return replace(self, request=self.request.without_body(), response=response, socket=socket)


def _most_bytes(text: str) -> int:
    # Python may keep a string both in four bytes a character and in UTF-8.
    return len(text) if text.isascii() else 8 * len(text)


def row(flow: Flow) -> dict[str, Any]:
    url = mask_text(flow.url[: 4 * SHORT_URL])
    is_whole = len(url) <= SHORT_URL and len(flow.url) <= 4 * SHORT_URL
    fields = {
        "id": flow.id,
        "ts": flow.ts,
        "method": flow.method,
        "url": url if is_whole else f"{url[:SHORT_URL]}…",
        "status": flow.status,
        "ms": flow.ms,
        "pending": flow.is_pending or None,
        "open": (flow.ms is None and not flow.is_pending) or None,
        "cancelled": flow.cancelled or None,
        "messages": flow.socket and flow.socket.count,
        "close_code": flow.socket and flow.socket.close_code,
        "rule": flow.rule,
        "error": flow.error and mask_text(flow.error),
    }
    return {name: value for name, value in fields.items() if value is not None}


def transcript(flow: Flow, body_chars: int) -> str:
    """The two messages as HTTP/1 would spell them, with at most `body_chars` of each body."""
    lines = [f"{flow.method} {mask_text(flow.url)}", *_spell(flow.request, body_chars)]
    if flow.sent_to:
        lines.insert(1, f"(sent to {mask_text(flow.sent_to)})")
    if flow.response and flow.status:
        status = f"{flow.status} {responses.get(flow.status, '')}".rstrip()
        lines += ["", status, *_spell(flow.response, body_chars)]
    if flow.socket:
        lines += ["", *_conversation(flow.socket, body_chars)]
    return "\n".join(lines)


def _spell(payload: Payload, body_chars: int) -> list[str]:
    lines = [f"{name}: {value}" for name, value in payload.masked_headers]
    if body := payload.masked_text:
        lines += ["", body[:body_chars]]
    if len(body) > body_chars:
        lines.append(f"… {len(body) - body_chars:,} more characters. Raise max_chars to see them.")
    return lines + ([f"({payload.omission})"] if payload.omission else [])


def _conversation(socket: Socket, room: int) -> list[str]:
    """As many of the latest messages as fit, oldest first."""
    lines: list[str] = []
    for message in reversed(socket.latest):
        omission = f" ({message.omission})" if message.omission else ""
        sender = "app" if message.from_app else "server"
        line = f"{sender}: {message.masked_text}{omission}"
        if len(line) >= room and (lines or not room):
            break
        lines.append(line if len(line) < room else f"{line[:room]}…")
        room -= len(line) + 1
    if earlier := socket.count - len(lines):
        lines.append(f"… {earlier:,} earlier messages.")
    return lines[::-1]
