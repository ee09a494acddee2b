"""Cancelling a call for a client that keeps its connection open.

Before protocol version 2026-07-28 a client gives up on a call by naming its id in another request.
Left running, a `lease_acquire` would be granted to nobody. Every client counts its ids from the
same start, so each is given a session id as a label. The daemon keeps no record of it and accepts
any, so that a client still carries on across a restart. Such a client gives its name only in
`initialize`, so the label carries that too.
"""

import secrets
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, TypeVar
from urllib.parse import quote, unquote

import msgspec
import trio
from mcp import MCPError, types
from mcp.server.context import ServerRequestContext
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

LABEL = "mcp-session-id"
REQUEST_CANCELLED = -32800
MAX_NAME = 64
MAX_GREETING = 2**16

T = TypeVar("T")
Context = ServerRequestContext[Any, Any]


def labelling(app: ASGIApp) -> ASGIApp:
    """Wrap the handler, so that the answer to `initialize` carries a label."""

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        greeting = bytearray()

        async def receive_and_keep() -> Message:
            message = await receive()
            greeting.extend(message.get("body", b"")[: MAX_GREETING - len(greeting)])
            return message

        async def send_with_label(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message)[LABEL] = (
                    f"{secrets.token_hex(16)}.{_name_in(greeting)}"
                )
            await send(message)

        # Once a client has been answered, it sends one of these.
        headers = Headers(scope=scope)
        if LABEL in headers or "mcp-protocol-version" in headers:
            await app(scope, receive, send)
        else:
            await app(scope, receive_and_keep, send_with_label)

    return serve


def _name_in(greeting: bytearray) -> str:
    with suppress(msgspec.DecodeError, UnicodeError, RecursionError, LookupError, TypeError):
        return quote(msgspec.json.decode(greeting)["params"]["clientInfo"]["name"][:MAX_NAME], "")
    return ""


def client_name(context: Context) -> str:
    """The name in the caller's `clientInfo`, if it is known."""
    params = context.session.client_params
    name = params.client_info.name if params else unquote(_label(context).partition(".")[2])
    return name[:MAX_NAME]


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
