"""The http actor: hypercorn, serving MCP and the site into the tree."""

import logging
import socket
import sys
from functools import lru_cache, partial
from typing import Any

import hypercorn.trio
import trio
from hypercorn.config import Config
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.requests import HTTPConnection

from sim_mcp.base.errors import Failure
from sim_mcp.core.actor import DaemonActor
from sim_mcp.core.daemon import Daemon
from sim_mcp.daemon import catalogue
from sim_mcp.toolkit import Tool
from sim_mcp.web import connection
from sim_mcp.web.access import Access, refusal
from sim_mcp.web.cancellation import labelling
from sim_mcp.web.delivery import tracking_delivery
from sim_mcp.web.mcp import OFFERED, build_server
from sim_mcp.web.routes import debug, harness, health, stream
from sim_mcp.web.site import Site

BACKLOG = 1024


def hypercorn_config(listener: socket.socket) -> Config:
    connection.install()
    config = Config()
    # A copy, as hypercorn closes it: the port stays ours across a restart of this actor.
    config.bind = [f"fd://{listener.dup().detach()}"]
    config.errorlog = logging.getLogger("hypercorn")
    # Longer than clients keep idle connections, so that they never reuse one as it closes.
    config.keep_alive_timeout = 75
    config.keep_alive_max_requests = sys.maxsize
    config.backlog = BACKLOG
    config.include_date_header = config.include_server_header = False
    return config


class Http(DaemonActor):
    def __init__(self, daemon: Daemon, listener: socket.socket, token: str | None) -> None:
        settings = daemon.settings
        self._daemon = daemon
        self._listener = listener
        self._access = Access(
            settings.host, token, is_loopback=settings.is_loopback, is_virtual=daemon.virtual
        )
        # Stateless, so that clients carry on across a restart and a dropped call is cancelled.
        self._mcp = StreamableHTTPSessionManager(build_server(daemon), stateless=True)
        self._handle_mcp = tracking_delivery(labelling(self._mcp.handle_request))
        self._site = Site(__name__, static_folder=None)
        for routes in (debug, harness, health, stream):
            routes.register(self._site, daemon)
        self._select = lru_cache(64)(self._select_tools)
        self._stop = trio.Event()

    async def start(self) -> None:
        self.show(self._daemon.url)
        self._select("")
        self.job("serve", self._serve, finish=True)

    def stopping(self) -> None:
        self._stop.set()

    async def _serve(self) -> None:
        config = hypercorn_config(self._listener)
        serve = partial(hypercorn.trio.serve, self._app, config, mode="asgi")
        async with self._mcp.run():
            await serve(shutdown_trigger=self._stop.wait)
        if not self._stop.is_set():
            raise RuntimeError("hypercorn stopped by itself")

    async def _app(self, scope: Any, receive: Any, send: Any) -> None:
        handler = self._site if scope["type"] == "lifespan" else self._route(scope)
        await handler(scope, receive, send)

    def _route(self, scope: Any) -> Any:
        request = HTTPConnection(scope)
        if turned_away := self._access.check(request):
            return turned_away
        if scope["type"] != "http" or scope["path"] not in ("/mcp", "/mcp/"):
            return self._site
        try:
            scope[OFFERED] = self._select(",".join(request.query_params.getlist("tools")))
        except Failure as failure:
            return refusal(400, failure.code, str(failure))
        return self._handle_mcp

    def _select_tools(self, query: str) -> dict[str, Tool]:
        return catalogue.select(self._daemon.settings, query.lower().replace(",", " ").split())
