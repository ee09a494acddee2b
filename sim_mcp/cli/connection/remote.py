"""Finding the running daemon from a command, and asking it things."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import httpx2

from sim_mcp.base.errors import Code, Failure
from sim_mcp.cli.bridge.upstream import Message, Upstream, http_client
from sim_mcp.cli.connection.result import Result
from sim_mcp.cli.virtual_home import virtual_home
from sim_mcp.host.home import Home
from sim_mcp.host.loopback import LOOPBACK

ANSWER_SECONDS = 10


def find_home(*, virtual: bool = False) -> Home:
    home = Home.locate(os.environ)
    return virtual_home(home) if virtual else home


def _advice(home: Home) -> str:
    if home.folder == find_home(virtual=True).folder:
        return "Start one with `sim-mcp serve --virtual`."
    if virtual_home(home).running():
        return "To reach the virtual Mac's, which is running, add --virtual."
    return (
        "Start one with `sim-mcp launchd create` or `sim-mcp serve`; `sim-mcp doctor` says why "
        "one does not start."
    )


class Remote:
    def __init__(self, home: Home, pid: int, url: str) -> None:
        self.home = home
        self.pid = pid
        self.url = url

    @classmethod
    def find(cls, home: Home) -> Self:
        """The running daemon, for one exchange: by the next, another program may have the port."""
        if not (lock_holder := home.running()):
            raise Failure("not_running", f"No daemon is running in {home.folder}. {_advice(home)}")
        return cls(home, lock_holder.pid, lock_holder.url)

    def get(self, path: str) -> dict[str, Any]:
        token = self._token()
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        with self._explained():
            response = httpx2.get(
                self.url + path, headers=headers, **LOOPBACK, timeout=ANSWER_SECONDS
            )
        if response.status_code == httpx2.codes.FORBIDDEN:
            raise Failure(
                "bad_token",
                f"The daemon (pid {self.pid}) has another token than {self.home.token_file} or "
                "this shell's SIM_MCP_TOKEN. Set the one it was started with, or restart it.",
            )
        if not response.is_success:
            raise Failure(
                "bad_answer",
                f"The daemon answered {path} with {response.status_code}. If sim-mcp has been "
                "upgraded, run `sim-mcp launchd restart`; otherwise see `sim-mcp logs`.",
            )
        answer: dict[str, Any] = response.json()
        return answer

    async def call(self, tool: str, /, **arguments: Any) -> Result:
        """Call a tool. Its failure is a result too, whose `ok` is false."""
        answer = await self.request("tools/call", name=tool, arguments=arguments)
        return Result(answer["content"])

    async def request(self, method: str, **params: Any) -> Message:
        """Make one MCP request, without the official client, which takes a second to import."""

        async def ignore(_: Message) -> None:
            pass

        # A call would wait for ever on a frozen daemon.
        self.get("/debug/actors")
        request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        async with http_client() as http:
            upstream = Upstream(http, self.home, os.environ, None, patience=0)
            answer = await upstream.ask(request, json.dumps(request).encode(), ignore)
        if "error" in answer:
            raise Failure("bad_answer", f"The daemon refused that: {answer['error']['message']}")
        result: Message = answer["result"]
        return result

    def _token(self) -> str | None:
        settings = self.home.daemon_settings(os.environ)
        # A daemon that uses the file has made it, so a new one could only mislead `install`.
        is_known = settings.token or self.home.token_file.exists()
        return self.home.token(settings) if is_known else None

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except httpx2.TransportError as error:
            raise Failure(
                Code.UNREACHABLE,
                f"The daemon (pid {self.pid}) does not answer at {self.url}: {error}. It may be "
                "stopping. If this lasts, run `sim-mcp launchd restart --force`.",
            ) from error
