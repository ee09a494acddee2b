"""What the daemon is told of one request, from its arrival until its answer or socket ends."""

import asyncio
import json
import os
import time
from collections import deque
from typing import Any

from sim_mcp.features.proxy.model.matching import CompiledRule, Json
from sim_mcp.features.proxy.sidecar.samples import BODY_BYTES, if_text
from sim_mcp.features.proxy.sidecar.streaming import Stream

MESSAGES_KEPT = 100
MESSAGE_BYTES = 32 * 2**10
UPDATE_SECONDS = 0.05
"""Most flows end within this, and so need no report between the first and the last."""


def emit(kind: str, **fields: Any) -> None:
    # The newline in front ends whatever mitmdump itself was printing.
    line = "\n" + json.dumps({"type": kind, **fields}, ensure_ascii=False) + "\n"
    unsent = memoryview(line.encode(errors="replace"))
    while unsent:
        unsent = unsent[os.write(1, unsent) :]


def now_ms() -> int:
    return round(time.time() * 1000)


class Exchange:
    """One open flow. Each report is the whole of the daemon's `Flow`."""

    def __init__(self, flow: Any, generation: int) -> None:
        request = flow.request
        self.flow = flow
        self.stream: Stream = flow.metadata["stream"]
        self.method: str = request.method
        self.url: str = request.pretty_url
        self.rule: CompiledRule | None = None
        self.error: str | None = None
        self.status: int | None = None
        """What the app was given, once it has been."""
        self._began = {"key": flow.id, "generation": generation, "ts": now_ms()}
        self._messages: deque[Json] = deque(maxlen=MESSAGES_KEPT)
        self._message_count = 0
        self._reported: object = None
        self._has_ended = False

    def add_message(self, message: Any) -> None:
        content = message.content
        body = if_text(content[:MESSAGE_BYTES])
        kept = {"from_app": message.from_client, "ts": now_ms(), "size": len(content), "body": body}
        self._messages.append(kept | {"cut": len(content) > MESSAGE_BYTES})
        self._message_count += 1
        while sum(min(each["size"], MESSAGE_BYTES) for each in self._messages) > BODY_BYTES:
            self._messages.popleft()

    def report_soon(self) -> None:
        asyncio.get_running_loop().call_later(UPDATE_SECONDS, self.report)

    def report(self) -> None:
        """Tell of it, if it has changed."""
        sizes = self.stream.sent.size, self.stream.received.size, self._message_count
        if not self._has_ended and self._reported != (state := (self.rule, self.status, sizes)):
            self._reported = state
            emit("flow", flow=self._describe())

    def end(self, *, cancelled: bool = False) -> None:
        self._has_ended = True
        ending = {"ms": now_ms() - self._began["ts"], "error": self.error}
        emit("flow", flow=self._describe() | ending | {"cancelled": cancelled and not self.error})
        self.stream.release()

    def _describe(self) -> Json:
        request, response, socket = self.flow.request, self.flow.response, self.flow.websocket
        fields = self._began | {
            "method": self.method,
            "url": self.url,
            "version": request.http_version,
            "request": self.stream.sent.describe(request.headers),
            "rule": self.rule and self.rule.index,
            "sent_to": None if request.pretty_url == self.url else request.pretty_url,
            "status": self.status,
        }
        if response and self.status == response.status_code:
            fields["response"] = self.stream.received.describe(response.headers)
        if socket:
            messages = {"count": self._message_count, "latest": list(self._messages)}
            fields["socket"] = messages | {"close_code": socket.close_code}
        return fields
