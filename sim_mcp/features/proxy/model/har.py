"""Flows as an HTTP Archive, version 1.2, with their credentials masked."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from http.client import responses
from typing import Any
from urllib.parse import parse_qsl

import msgspec

from sim_mcp.base.masking import mask_text
from sim_mcp.features.proxy.model.flows import Flow, Payload, Socket


def archive(flows: Sequence[Flow], version: str, lacks: Sequence[str]) -> Iterator[bytes]:
    """The file in pieces, so that it is never in memory whole."""
    comment = f"It lacks {'; '.join(lacks)}." if lacks else ""
    log = {"version": "1.2", "creator": {"name": "sim-mcp", "version": version}, "comment": comment}
    yield b'{"log":' + msgspec.json.encode(log)[:-1] + b',"entries":['
    for index, flow in enumerate(flows):
        yield b"," * bool(index) + msgspec.json.encode(_entry(flow))
    yield b"]}}"


def omissions(flows: Iterable[Flow]) -> list[str]:
    """What the entries of these flows leave out."""
    counts: Counter[str] = Counter()
    for flow in flows:
        counts["the end of {:,} flow(s) still open"] += flow.ms is None
        if socket := flow.socket:
            counts["{:,} earlier WebSocket message(s)"] += socket.count - len(socket.latest)
        for payload in flow.payloads:
            if payload.dropped:
                counts["{:,} older body(s), dropped to save memory"] += 1
            elif payload.omission:
                is_text = payload.body is not None
                counts["the end of {:,} long body(s)" if is_text else "{:,} binary body(s)"] += 1
    return [phrase.format(count) for phrase, count in counts.items() if count]


def _entry(flow: Flow) -> dict[str, Any]:
    url, response = mask_text(flow.url), flow.response or Payload()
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
            "redirectURL": mask_text(response.header("location")),
        },
        "cache": {},
        "timings": {"send": 0, "wait": flow.ms or 0, "receive": 0},
        "comment": _comment(flow),
    } | (_socket_fields(flow.socket) if flow.socket else {})


def _comment(flow: Flow) -> str:
    remarks = [
        flow.rule is not None and f"rule {flow.rule}",
        flow.error and mask_text(flow.error),
        flow.cancelled and "cancelled by the app",
        flow.ms is None and "still open",
    ]
    return "; ".join(remark for remark in remarks if remark)


def _socket_fields(socket: Socket) -> dict[str, Any]:
    """Chrome's fields, which other viewers read too."""
    messages = [
        {"type": "send" if message.from_app else "receive", "time": message.ts / 1000}
        | {"opcode": 2 if message.body is None else 1, "data": message.masked_text}
        | {"comment": message.omission or ""}
        for message in socket.latest
    ]
    return {"_resourceType": "websocket", "_webSocketMessages": messages}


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
        "text": payload.masked_text,
        "comment": payload.omission or "",
    }


def _pairs(pairs: Iterable[tuple[str, str]]) -> list[dict[str, str]]:
    return [{"name": name, "value": value} for name, value in pairs]
