"""Finding out whether a call's result was written to a connection that was still open."""

import trio
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from sim_mcp.core.delivery import current_delivery, open_delivery

DELIVERY = "sim_mcp.delivery"
"""The key in a request's ASGI scope for its `Delivery`."""


def tracking_delivery(app: ASGIApp) -> ASGIApp:
    """Wrap the MCP handler, so that each request has a `Delivery` that ends with its result."""

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_and_confirm(message: Message) -> None:
            # Progress and pings come first. Within a JSON string, these quotes are escaped.
            if not delivery.is_awaited or b'"result":' not in message.get("body", b""):
                await send(message)
                return
            # A hang-up cancels the handler, but so does a client's leaving with its result.
            await trio.lowlevel.checkpoint_if_cancelled()
            with trio.CancelScope(shield=True):
                # The connection ends it as lost if the write fails.
                current_delivery.set(delivery)
                await send(message)
            delivery.end(has_arrived=True)

        with open_delivery() as delivery:
            scope[DELIVERY] = delivery
            await app(scope, receive, send_and_confirm)

    return serve
