"""The bridge's side of stdio: one JSON-RPC message a line, in either direction.

Messages pass through as they are, so the client and the daemon agree on a protocol version
between themselves. Every request that is not cancelled gets exactly one answer.
"""

import codecs
import json
import os
import sys
from collections.abc import Mapping
from typing import Any, BinaryIO

import trio

from sim_mcp.base.errors import Failure
from sim_mcp.base.version import NAME
from sim_mcp.cli.bridge.upstream import Message, Upstream, http_client
from sim_mcp.host.home import Home

MAX_REQUEST_BYTES = 4 * 2**20
# Time for the answers to piped requests. A client that has gone must not keep its calls alive.
FAREWELL_SECONDS = 5
PARSE_ERROR, INVALID_REQUEST, INTERNAL_ERROR = -32700, -32600, -32603


def run(home: Home, environment: Mapping[str, str], tools: str | None, wait: float) -> None:
    async def main() -> None:
        async with http_client() as http:
            upstream = Upstream(http, home, environment, tools, wait)
            if was_absent := not home.running():
                print(f"{NAME}: {upstream.absence}", file=sys.stderr)
            await Bridge(upstream).serve(source)
        if was_absent and not upstream.has_answered:
            sys.exit(1)

    # Not sys.stdin: Python aborts on its way out if a thread is still reading that.
    source = open(0, "rb", closefd=False)  # noqa: SIM115
    try:
        trio.run(main)
    except* (BrokenPipeError, KeyboardInterrupt):
        pass


class Bridge:
    def __init__(self, upstream: Upstream) -> None:
        self._upstream = upstream
        self._writing = trio.StrictFIFOLock()
        self._calls: dict[str, trio.CancelScope] = {}

    async def serve(self, source: BinaryIO) -> None:
        async with trio.open_nursery() as nursery:
            while line := await trio.to_thread.run_sync(source.readline, abandon_on_cancel=True):
                if line.strip():
                    await self._receive(line, nursery)
            self._upstream.patience = 0
            nursery.cancel_scope.relative_deadline = FAREWELL_SECONDS

    async def _receive(self, line: bytes, nursery: trio.Nursery) -> None:
        line = line.removeprefix(codecs.BOM_UTF8)
        try:
            message = json.loads(line)
        except (ValueError, RecursionError):
            await self._send(_error(None, PARSE_ERROR, "Send one JSON message a line."))
            return
        match message:
            case {"method": "notifications/cancelled", "params": {"requestId": request_id}}:
                if call := self._calls.get(repr(request_id)):
                    call.cancel()
            case {"method": str(), "id": str() | int()} if _has_named_params(message):
                call = self._calls[repr(message["id"])] = trio.CancelScope()
                nursery.start_soon(self._relay, message, line, call)
            case {"method": str()} if "id" not in message:
                # The daemon keeps no session that a notification could change.
                pass
            case {"result": _} | {"error": _}:
                pass
            case _:
                request_id = message.get("id") if isinstance(message, dict) else None
                fault = "This is not a single JSON-RPC request with named parameters."
                await self._send(_error(request_id, INVALID_REQUEST, fault))

    async def _relay(self, request: Message, body: bytes, call: trio.CancelScope) -> None:
        answer = None
        with call:
            answer = await self._answer(request, body)
        # First, because the client may use the id again as soon as it has the answer.
        if self._calls.get(key := repr(request["id"])) is call:
            del self._calls[key]
        if answer:
            await self._send(answer)

    async def _answer(self, request: Message, body: bytes) -> Message:
        if len(body) > MAX_REQUEST_BYTES:
            return _error(request["id"], INVALID_REQUEST, "A request may be 4 MiB at most.")
        try:
            return await self._upstream.ask(request, body, self._send)
        except Failure as failure:
            data = {k: v for k, v in failure.fields.items() if k not in ("ok", "error")}
            return _error(request["id"], INTERNAL_ERROR, str(failure), data=data)

    async def _send(self, message: Message) -> None:
        line = json.dumps(message, separators=(",", ":")).encode() + b"\n"
        async with self._writing:
            await trio.to_thread.run_sync(_write, line)


def _write(line: bytes) -> None:
    rest = memoryview(line)
    while rest:
        rest = rest[os.write(1, rest) :]


def _has_named_params(request: Message) -> bool:
    return isinstance(request.get("params") or {}, dict)


def _error(request_id: Any, code: int, message: str, **more: Any) -> Message:
    return {"jsonrpc": "2.0", "id": request_id, "error": {"code": code, "message": message, **more}}
