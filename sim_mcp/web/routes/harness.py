"""Where web views dial in. Their key lets them be driven, and ask for nothing."""

import hmac
import secrets
from contextlib import suppress
from urllib.parse import urlsplit

import msgspec
import trio
from quart import Response, websocket
from quart_trio import QuartTrio

from sim_mcp.base.errors import Failure
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.pool.messages import Rescan
from sim_mcp.kinds.harness import wire
from sim_mcp.kinds.harness.apps import tidy
from sim_mcp.kinds.harness.kind import Harnesses
from sim_mcp.kinds.harness.page import Page, PageSocket
from sim_mcp.web.access import DIAL_IN
from sim_mcp.web.site import json_response

HELLO_SECONDS = 10

_POLICY_VIOLATION = 1008


class _Hello(msgspec.Struct):
    proof: str
    name: str
    instance: str
    title: str = ""


def register(site: QuartTrio, daemon: Daemon) -> None:
    @site.websocket(DIAL_IN)
    async def dial() -> Response | None:
        if not (nonce := websocket.args.get("nonce")):
            message = "This script is out of date. Run `sim-mcp harness web` again."
            return json_response(Failure("bad_key", message).fields, 403)
        await websocket.accept()
        try:
            page = await _admit(daemon, nonce)
        except Failure as failure:
            await websocket.close(_POLICY_VIOLATION, failure.code)
            return None
        daemon.pool.signal(Rescan("harness"))
        with page.connected() as line:
            await _carry(line)
        await websocket.close(_POLICY_VIOLATION)
        return None


async def _admit(daemon: Daemon, nonce: str) -> Page:
    """Prove to the page that this is its daemon, and have the page prove itself."""
    apps, port = Harnesses.of(daemon).apps, urlsplit(daemon.url).port or 80
    challenge, hello = secrets.token_hex(16), None
    with trio.move_on_after(HELLO_SECONDS):
        greeting = {"proof": apps.keys.proof("daemon", port, nonce), "challenge": challenge}
        await websocket.send_json(greeting)
        hello = wire.decode(await _receive(), _Hello)
    expected = apps.keys.proof("page", port, challenge)
    if not (hello and hmac.compare_digest(hello.proof.encode(), expected.encode())):
        raise Failure("bad_key", "The page does not have the key.")
    if not (tidy(hello.name) and hello.instance):
        raise Failure("invalid_argument", "A web view must give its name and instance.")
    return apps.dialled(tidy(hello.name), hello.instance, tidy(hello.title))


async def _receive() -> bytes:
    message = await websocket.receive()
    return message.encode() if isinstance(message, str) else message or b""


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
                line.heard(await _receive())
        nursery.cancel_scope.cancel()
