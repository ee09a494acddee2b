"""The quart application that serves everything but /mcp."""

from typing import Any

import msgspec
import trio
from quart import Response
from quart_trio import QuartTrio


class Site(QuartTrio):
    async def asgi_app(self, scope: Any, receive: Any, send: Any) -> None:
        async def send_whole(message: Any) -> None:
            # Ending a response tells quart that the client left, so it cancels this very send.
            # hypercorn would then never count the connection as idle, nor close it on a stop.
            is_last = message["type"] == "http.response.body" and not message.get("more_body")
            with trio.CancelScope(shield=is_last):
                await send(message)

        await super().asgi_app(scope, receive, send_whole)


def json_response(content: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(content), status, content_type="application/json")
