"""The bridge's side of HTTP: one POST for each message.

The daemon keeps no sessions, so all that a restart can change is its address and token. Those
are looked up for every message.
"""

import base64
import json
from collections.abc import Awaitable, Callable, Mapping
from contextlib import aclosing
from typing import Any

import httpx2
import trio

from sim_mcp.base.errors import Failure
from sim_mcp.host.home import Home
from sim_mcp.host.loopback import LOOPBACK

Message = dict[str, Any]
Deliver = Callable[[Message], Awaitable[None]]

POLL_SECONDS = 0.1
# The mcp package has these too, but takes most of a second to import.
_VERSION_KEY = "io.modelcontextprotocol/protocolVersion"
_NAMED_BY = {"tools/call": "name", "prompts/get": "name", "resources/read": "uri"}


def http_client() -> httpx2.AsyncClient:
    # With a new connection each time, a failure to connect proves that nothing was sent.
    limits = httpx2.Limits(max_connections=None, max_keepalive_connections=0)
    # The daemon bounds its own calls.
    return httpx2.AsyncClient(timeout=None, limits=limits, **LOOPBACK)


class Upstream:
    def __init__(
        self,
        http: httpx2.AsyncClient,
        home: Home,
        environment: Mapping[str, str],
        tools: str | None,
        patience: float,
    ) -> None:
        self.patience = patience
        self.has_answered = False
        self._http = http
        self._home = home
        self._environment = environment
        self._query = {"tools": tools} if tools else {}
        self._agreed_version: str | None = None
        self._label: str | None = None
        """What the daemon answered `initialize` with. It carries the client's name."""

    @property
    def absence(self) -> Failure:
        return Failure(
            "no_daemon",
            f"No sim-mcp daemon is running for {self._home.folder}. Start it with "
            "`sim-mcp launchd create` or `sim-mcp serve`; `sim-mcp doctor` shows what is wrong.",
            outcome="refused",
        )

    async def ask(self, request: Message, body: bytes, deliver: Deliver) -> Message:
        """The answer. What comes before it, such as progress, goes to `deliver`.

        Cancelling this closes the connection, which is what makes the daemon cancel the call.
        """
        asked_at = trio.current_time()
        while True:
            try:
                answer = await self._post(request, body, deliver)
            except (httpx2.ConnectError, ConnectionRefusedError):
                pass
            except (httpx2.TransportError, EOFError) as error:
                # Anything else only reads, and is safe to send again.
                if request["method"] == "tools/call":
                    raise Failure(
                        "daemon_stopped",
                        "The sim-mcp daemon stopped during this call, which may or may not have "
                        "taken effect. Leases outlast a restart. Look before you repeat it.",
                        outcome="unknown",
                    ) from error
            else:
                self.has_answered = True
                if request["method"] == "initialize":
                    self._agreed_version = answer.get("result", {}).get("protocolVersion")
                return answer
            if trio.current_time() - asked_at >= self.patience:
                raise self.absence
            await trio.sleep(POLL_SECONDS)

    async def _post(self, request: Message, body: bytes, deliver: Deliver) -> Message:
        # Anything may have the port of a daemon that is down, so it must not get the token.
        if not (daemon := self._home.running()):
            raise ConnectionRefusedError
        headers = self._headers(request)
        if token := self._home.token(self._home.daemon_settings(self._environment)):
            headers["Authorization"] = f"Bearer {token}"
        async with self._http.stream(
            "POST", f"{daemon.url}/mcp", params=self._query, headers=headers, content=body
        ) as response:
            if request["method"] == "initialize":
                self._label = response.headers.get("mcp-session-id")
            if not response.headers.get("content-type", "").startswith("text/event-stream"):
                await response.aread()
                return _plain_answer(response) | {"id": request["id"]}
            events: Any = aiter(httpx2.EventSource(response, max_event_size=None))
            async with aclosing(events):
                async for event in events:
                    if not event.data:
                        continue
                    message: Message = json.loads(event.data)
                    if "method" not in message:
                        return message | {"id": request["id"]}
                    await deliver(message)
        raise EOFError

    def _headers(self, request: Message) -> dict[str, str]:
        headers = {
            "Content-Type": "application/json",
            "Accept": "application/json, text/event-stream",
        }
        method, params = request["method"], request.get("params") or {}
        meta = params.get("_meta")
        if isinstance(meta, dict) and _VERSION_KEY in meta:
            # From 2026-07-28 each request states its version, and headers repeat its subject.
            routing = {
                "MCP-Protocol-Version": meta[_VERSION_KEY],
                "Mcp-Method": method,
                "Mcp-Name": params.get(_NAMED_BY.get(method)),
            }
        else:
            agreed = {"MCP-Protocol-Version": self._agreed_version, "Mcp-Session-Id": self._label}
            routing = {} if method == "initialize" else agreed
        return headers | {name: _header(str(v)) for name, v in routing.items() if v is not None}


def _header(value: str) -> str:
    if value.isascii() and value.isprintable() and value == value.strip() and value[:2] != "=?":
        return value
    return f"=?base64?{base64.b64encode(value.encode(errors='replace')).decode()}?="


def _plain_answer(response: httpx2.Response) -> Message:
    try:
        answer: Message = response.json()
    except ValueError:
        answer = {}
    if "jsonrpc" in answer:
        return answer
    message = answer.get("error", f"The sim-mcp daemon answered HTTP {response.status_code}.")
    raise Failure(answer.get("code", "refused"), message, outcome="refused")
