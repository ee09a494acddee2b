"""Where web views dial in. Their key lets them be driven, and ask for nothing."""

import hmac
from contextlib import suppress

import trio
from quart import Response, websocket
from quart_trio import QuartTrio

from sim_mcp.base.errors import Failure
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.pool.messages import Rescan
from sim_mcp.kinds.harness.apps import tidy
from sim_mcp.kinds.harness.kind import Harnesses
from sim_mcp.kinds.harness.page import PageSocket
from sim_mcp.web.access import DIAL_IN
from sim_mcp.web.site import json_response

_POLICY_VIOLATION = 1008


def register(site: QuartTrio, daemon: Daemon) -> None:
    @site.websocket(DIAL_IN)
    async def dial() -> Response | None:
        apps = Harnesses.of(daemon).apps
        key, name, instance, title = (
            websocket.args.get(field, "") for field in ("key", "name", "instance", "title")
        )
        try:
            if not hmac.compare_digest(key.encode(), apps.keys.dial.encode()):
                raise Failure("bad_key", "The key is wrong. Run `sim-mcp harness web` again.")
            if not (tidy(name) and instance):
                raise Failure("invalid_argument", "A web view must give its name and instance.")
            page = apps.dialled(tidy(name), instance, tidy(title))
        except Failure as failure:
            return json_response(failure.fields, 403)
        await websocket.accept()
        daemon.pool.signal(Rescan("harness"))
        with page.connected() as line:
            await _carry(line)
        await websocket.close(_POLICY_VIOLATION)
        return None


async def _carry(line: PageSocket) -> None:
    """Carry messages until the page talks nonsense, has a newer socket or disconnects."""

    async def speak() -> None:
        with suppress(trio.ClosedResourceError):
            async for request in line.outbox:
                await websocket.send(request)
        nursery.cancel_scope.cancel()

    async with trio.open_nursery() as nursery:
        nursery.start_soon(speak)
        with suppress(Failure):
            while True:
                message = await websocket.receive()
                line.heard(message.encode() if isinstance(message, str) else message or b"")
        nursery.cancel_scope.cancel()
