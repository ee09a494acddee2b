"""Finding the running daemon from a command, and asking it things."""

import os
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import TYPE_CHECKING, Any, Self

import httpx2

from sim_mcp.base.errors import Failure
from sim_mcp.cli.virtual_home import virtual_home
from sim_mcp.host.home import Home

if TYPE_CHECKING:
    from sim_mcp.cli.client import Connection

ANSWER_SECONDS = 10


def find_home(*, virtual: bool = False) -> Home:
    home = Home.locate(os.environ)
    return virtual_home(home) if virtual else home


class Remote:
    def __init__(self, home: Home, pid: int, url: str) -> None:
        self.home = home
        self.pid = pid
        self.url = url

    @classmethod
    def find(cls, home: Home) -> Self:
        """A remote is good for one exchange: by the next, another program may have the port."""
        if not (lock_holder := home.running()):
            raise Failure(
                "not_running",
                f"No daemon is running in {home.folder}. Start one with `sim-mcp launchd create` "
                "or `sim-mcp serve`; `sim-mcp doctor` says why one does not start.",
            )
        return cls(home, lock_holder.pid, lock_holder.url)

    def get(self, path: str) -> dict[str, Any]:
        token = self._token()
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        with self._explained():
            # No proxy may see the token.
            response = httpx2.get(
                self.url + path, headers=headers, trust_env=False, timeout=ANSWER_SECONDS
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

    @asynccontextmanager
    async def connect(self) -> AsyncIterator["Connection"]:
        # The MCP client takes most of a second to import, and `status` has no use for it.
        from mcp import MCPError

        from sim_mcp.cli.client import connect

        # That client would wait for ever on a frozen daemon, and hides the reason for a refusal.
        self.get("/debug/actors")
        try:
            async with connect(f"{self.url}/mcp", self._token()) as connection:
                yield connection
        except* (httpx2.TransportError, MCPError) as errors:
            raise Failure(
                "unreachable",
                "The daemon gave no answer, so the call may or may not have taken effect. See "
                "`sim-mcp logs`.",
            ) from errors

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
                "unreachable",
                f"The daemon (pid {self.pid}) does not answer at {self.url}: {error}. It may be "
                "stopping. If this lasts, run `sim-mcp launchd restart --force`.",
            ) from error
