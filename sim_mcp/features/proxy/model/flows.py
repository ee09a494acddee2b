"""A request that passed through a proxy, and the ways to show it. Every way masks credentials."""

from collections.abc import Iterable
from datetime import UTC, datetime
from http.client import responses
from typing import Any
from urllib.parse import parse_qsl

from msgspec import Struct

from sim_mcp.features.proxy.model.masking import mask_header, mask_text, mask_url

SHORT_URL = 300


class Payload(Struct):
    headers: list[tuple[str, str]] = []
    size: int = 0
    """Of the body, in bytes as they were sent."""
    text: str | None = None
    """The body, decompressed. None if it is not text, or is no longer kept."""
    cut: bool = False

    def header(self, wanted: str) -> str:
        return next((value for name, value in self.headers if name.lower() == wanted), "")

    @property
    def masked_headers(self) -> list[tuple[str, str]]:
        return [(name, mask_header(name, value)) for name, value in self.headers]

    @property
    def omission(self) -> str | None:
        if self.text is None and self.size:
            return f"{self.size:,} bytes, not kept: binary, or too old"
        return f"only the start of {self.size:,} bytes was kept" if self.cut else None


class Flow(Struct):
    key: str
    """The proxy's own name for it, which pairs its end with its beginning."""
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
    error: str | None = None
    ms: int | None = None
    """None until it has ended."""
    tls_refused: bool = False
    """The app hung up on the proxy's certificate, so only the host is known."""

    @property
    def failed(self) -> bool:
        return bool(self.error) or (self.status or 0) >= 400

    @property
    def text_size(self) -> int:
        return sum(len(part.text or "") for part in (self.request, self.response) if part)


def row(flow: Flow) -> dict[str, Any]:
    url = mask_url(flow.url)
    fields = {
        "id": flow.id,
        "ts": flow.ts,
        "method": flow.method,
        "url": url if len(url) <= SHORT_URL else f"{url[:SHORT_URL]}…",
        "status": flow.status,
        "ms": flow.ms,
        "pending": flow.ms is None or None,
        "rule": flow.rule,
        "error": flow.error,
    }
    return {name: value for name, value in fields.items() if value is not None}


def transcript(flow: Flow, body_chars: int) -> str:
    """The two messages as HTTP/1 would spell them, with at most `body_chars` of each body."""
    lines = [f"{flow.method} {mask_url(flow.url)}", *_spell(flow.request, body_chars)]
    if flow.sent_to:
        lines.insert(1, f"(sent to {mask_url(flow.sent_to)})")
    if flow.response and flow.status:
        status = f"{flow.status} {responses.get(flow.status, '')}".rstrip()
        lines += ["", status, *_spell(flow.response, body_chars)]
    return "\n".join(lines)


def _spell(payload: Payload, body_chars: int) -> list[str]:
    lines = [f"{name}: {value}" for name, value in payload.masked_headers]
    if body := mask_text(payload.text or ""):
        lines += ["", body[:body_chars]]
    if len(body) > body_chars:
        lines.append(f"… {len(body) - body_chars:,} more characters. Raise max_chars to see them.")
    return lines + ([f"({payload.omission})"] if payload.omission else [])


def har(flows: Iterable[Flow], version: str) -> dict[str, Any]:
    """An HTTP Archive, version 1.2."""
    creator = {"name": "sim-mcp", "version": version}
    return {"log": {"version": "1.2", "creator": creator, "entries": list(map(_entry, flows))}}


def _entry(flow: Flow) -> dict[str, Any]:
    url, response = mask_url(flow.url), flow.response or Payload()
    query = parse_qsl(url.partition("?")[2], keep_blank_values=True)
    request: dict[str, Any] = {"method": flow.method, "url": url, "queryString": _pairs(query)}
    if flow.request.size:
        request["postData"] = _content(flow.request)
    return {
        "startedDateTime": datetime.fromtimestamp(flow.ts / 1000, UTC).isoformat(),
        "time": flow.ms or 0,
        "request": request | _message(flow, flow.request),
        "response": _message(flow, response)
        | {
            "status": flow.status or 0,
            "statusText": responses.get(flow.status or 0, ""),
            "content": {"size": response.size} | _content(response),
            "redirectURL": mask_url(response.header("location")),
        },
        "cache": {},
        "timings": {"send": 0, "wait": flow.ms or 0, "receive": 0},
        "comment": flow.error or ("" if flow.rule is None else f"rule {flow.rule}"),
    }


def _message(flow: Flow, payload: Payload) -> dict[str, Any]:
    return {
        "httpVersion": flow.version,
        "cookies": [],
        "headers": _pairs(payload.masked_headers),
        "headersSize": -1,
        "bodySize": payload.size,
    }


def _content(payload: Payload) -> dict[str, Any]:
    return {
        "mimeType": payload.header("content-type"),
        "text": mask_text(payload.text or ""),
        "comment": payload.omission or "",
    }


def _pairs(pairs: Iterable[tuple[str, str]]) -> list[dict[str, str]]:
    return [{"name": name, "value": value} for name, value in pairs]
