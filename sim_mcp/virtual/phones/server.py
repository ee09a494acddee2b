"""WebDriverAgent's HTTP server, on loopback. As the real one does, it takes a request at a time.

A fault injected for the words `wda`, a method and a route strikes before the request acts. One
for `wda-answer` strikes after.
"""

from __future__ import annotations

import contextlib
import json
import os
import re
import select
import signal
import socket
import threading
import time
from http.server import BaseHTTPRequestHandler
from socketserver import TCPServer
from urllib.parse import parse_qsl

from .. import faults, files
from ..errors import NoSuchDevice
from ..host import Host
from . import dock_of, tunnel
from .agent import Agent, Refusal

_TICK = 0.1


class _Server(TCPServer):
    allow_reuse_address = True
    timeout = _TICK

    def __init__(self, address: str, port: int, host: Host, agent: Agent) -> None:
        self.address_family = socket.AF_INET6 if ":" in address else socket.AF_INET
        self.host, self.agent = host, agent
        super().__init__((address, port), _Handler)


class _Handler(BaseHTTPRequestHandler):
    server: _Server

    def _serve(self) -> None:
        agent, troubles = self.server.agent, f"{self.server.host.folder}/faults"
        path, _, query = self.path.partition("?")
        in_session = re.fullmatch(r"/session/([^/]+)(/.*)", path)
        session, route = in_session.groups() if in_session else (None, path)
        text = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self._log(f"{self.command} {route}")
        faults.suffer(troubles, ["wda", self.command, route], agent.udid)
        try:
            given = json.loads(text) if text else dict(parse_qsl(query))
            status, value = 200, agent.answer(self.command, route, session, given)
        except Refusal as refusal:
            status, value = refusal.status, refusal.value
        faults.suffer(troubles, ["wda-answer", self.command, route], agent.udid)
        if select.select([self.server.socket], [], [], 0)[0]:
            self._log("another request was kept waiting")
        body = json.dumps({"value": value, "sessionId": agent.session}).encode()
        with contextlib.suppress(ConnectionError):
            self.send_response(status)
            self.send_header("Content-Type", "application/json;charset=UTF-8")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    do_GET = do_POST = do_DELETE = _serve

    def _log(self, request: str) -> None:
        folder = self.server.agent.phone().folder
        files.append(f"{folder}/requests.jsonl", {"request": request})

    def log_message(self, format: str, *args: object) -> None:
        pass


def serve(host: Host, udid: str, only_at: str | None, fixed_port: str | None, record: str) -> None:
    """Returns if it cannot listen. Bound or not, it listens on loopback alone."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    agent = Agent(dock_of(host), udid, record)
    phone, server = agent.phone(), None
    address, began_in = phone.data["address"], tunnel.identity(phone)
    can_bind = not only_at or (phone.data["binds"] and began_in and only_at == address)
    if only_at and phone.data["binds"] == "never ready":
        _time_out_on_each_port()
    ports = [int(fixed_port)] if fixed_port else range(8100, 8200)
    for port in ports if can_bind else ():
        with contextlib.suppress(OSError):
            server = _Server(address, port, host, agent)
            break
    if not server:
        print("Last attempt to start web server failed with error", flush=True)
        return
    threading.Thread(target=_end_when_unplugged, args=[agent], daemon=True).start()
    _note(agent, {"address": address, "port": port, "bound": bool(only_at)})
    print(f"ServerURLHere->http://{only_at or '192.0.2.1'}:{port}<-ServerURLHere", flush=True)
    while not only_at or tunnel.identity(agent.phone()) == began_in:
        server.handle_request()
    # Its address has gone with the tunnel, and it never binds again.
    server.server_close()
    _note(agent, None)
    signal.pause()


def _time_out_on_each_port() -> None:
    """Network.framework may wait for an address that is not there, and not fail."""
    cause = 'Error Domain=FBTCPSocket Code=3 "Timed out while starting the TCP listener"'
    for port in 8100, 8101:
        print(f"Failed to start web server on port {port} with error {cause}", flush=True)
    signal.pause()  # The other 98 take minutes.


def _note(agent: Agent, listening: object) -> None:
    with agent.phone() as phone:
        phone.data["listening"] = listening


def _end_when_unplugged(agent: Agent) -> None:
    with contextlib.suppress(NoSuchDevice, FileNotFoundError):
        while agent.phone().data["plugged"]:
            time.sleep(_TICK)
    os._exit(65)
