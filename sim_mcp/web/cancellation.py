"""Cancelling a call for a client that keeps its connection open.

Before protocol version 2026-07-28 a client gives up on a call by naming its id in another request.
Left running, a `lease_acquire` would be granted to nobody. Every client counts its ids from the
same start, so each is given a session id as a label. The daemon keeps no record of it and accepts
any, so that a client still carries on across a restart.
"""

import secrets
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

import trio
from mcp import MCPError, types
from mcp.server.context import ServerRequestContext
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

LABEL = "mcp-session-id"
REQUEST_CANCELLED = -32800

T = TypeVar("T")
Context = ServerRequestContext[Any, Any]


def labelling(app: ASGIApp) -> ASGIApp:
    """Wrap the handler, so that the answer to `initialize` carries a label."""

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_label(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message)[LABEL] = secrets.token_hex(16)
            await send(message)

        # Once a client has been answered, it sends one of these.
        headers = Headers(scope=scope)
        is_known = LABEL in headers or "mcp-protocol-version" in headers
        await app(scope, receive, send if is_known else send_with_label)

    return serve


class OpenCalls:
    def __init__(self) -> None:
        self._scopes: dict[tuple[str, object], trio.CancelScope] = {}

    async def run(self, context: Context, call: Callable[[], Awaitable[T]]) -> T:
        if not (label := _label(context)):
            return await call()
        key = label, context.request_id
        with trio.CancelScope() as self._scopes[key]:
            try:
                return await call()
            finally:
                self._scopes.pop(key, None)
        raise MCPError(REQUEST_CANCELLED, "The call was cancelled.")

    async def cancel(self, context: Context, params: types.CancelledNotificationParams) -> None:
        if scope := self._scopes.get((_label(context), params.request_id)):
            scope.cancel()


def _label(context: Context) -> str:
    assert context.request
    label: str = context.request.headers.get(LABEL, "")
    return label
