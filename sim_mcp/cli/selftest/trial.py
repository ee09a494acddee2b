"""What a row of the selftest is, and what it works with."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

import trio
from msgspec import Struct
from msgspec.structs import replace

from sim_mcp.base.errors import Code, Failure
from sim_mcp.base.settings import ScreenDriverChoice
from sim_mcp.cli.connection.client import Connection
from sim_mcp.cli.connection.result import Result
from sim_mcp.cli.selftest.transcript import Transcript
from sim_mcp.core.daemon import Daemon
from sim_mcp.host.programs import Program

SETTINGS_APP = "com.apple.Preferences"
# A new simulator is busy for a minute or more after its first boot.
SCREEN_SECONDS = 90
SLOW_ATTEMPTS = 8


class Skip(Exception):
    """The reason that a row cannot be tried on this Mac."""


class Trial:
    def __init__(
        self, connection: Connection, daemon: Daemon, udid: str, transcript: Transcript
    ) -> None:
        self._connection = connection
        self._transcript = transcript
        self.daemon = daemon
        self.udid = udid
        self.lease_id = ""

    @property
    def folder(self) -> Path:
        # For a row's own files. It is deleted at the end.
        return self.daemon.temporary_folder

    async def reply(self, tool: str, /, **arguments: Any) -> Result:
        result = await self._connection.call(tool, **arguments)
        self._transcript.add_call(tool, arguments, result)
        return result

    def attach(self, file: Path) -> None:
        """Add a log to the transcript, as it is deleted at the end."""
        self._transcript.add(f"# {file.name}", file.read_text("utf-8", "replace"))

    async def call(self, tool: str, /, **arguments: Any) -> Result:
        """Call a tool, and raise its failure."""
        result = await self.reply(tool, **arguments)
        if not result["ok"]:
            raise Failure(result["code"], f"{tool}: {result['error']}")
        return result

    async def leased(self, tool: str, /, **arguments: Any) -> Result:
        return await self.call(tool, lease_id=self.lease_id, **arguments)

    async def patiently(self, tool: str, /, **arguments: Any) -> Result:
        """Call a tool that is safe to repeat, until it no longer outlasts its 30 s."""
        for _ in range(SLOW_ATTEMPTS - 1):
            try:
                return await self.leased(tool, **arguments)
            except Failure as failure:
                if failure.code not in (Code.STILL_RUNNING, Code.BUSY):
                    raise
        return await self.leased(tool, **arguments)

    def use_screen_driver(self, name: ScreenDriverChoice) -> None:
        self.daemon.settings = replace(self.daemon.settings, screen_driver=name)

    async def launch(self, bundle_id: str | None = None) -> Result:
        """Launch Settings, or the app that is named."""
        # A new simulator speaks the Mac's language.
        english = ["-AppleLanguages", "(en)", "-AppleLocale", "en_US"]
        return await self.patiently(
            "app_launch", bundle_id=bundle_id or SETTINGS_APP, args=english, observe=False
        )

    async def app_pids(self) -> dict[str, int | None]:
        apps = (await self.leased("app_list", system=True, max_chars=1_000_000))["apps"]
        return {app["bundle_id"]: app.get("pid") for app in apps}

    async def until_screen(self, wanted: Callable[[str], bool], complaint: str) -> str:
        """The first listing that is `wanted`."""
        problem = complaint
        with trio.move_on_after(SCREEN_SECONDS):
            while True:
                try:
                    if wanted(screen := (await self.leased("ui_describe")).text):
                        return screen
                    problem = complaint
                except Failure as failure:
                    if failure.code not in (
                        Code.SCREEN_NOT_READY,
                        Code.TIMEOUT,
                        Code.STILL_RUNNING,
                    ):
                        raise
                    problem = str(failure)
                await trio.sleep(0.5)
        raise Failure("unexpected", problem)


class Row(Struct, frozen=True):
    title: str
    run: Callable[[Trial], Awaitable[str]]
    """Returns what it saw. Raises `Failure` or `Skip`."""
    needs: tuple[Program, ...] = ()
    """Without one of these the row is skipped."""
    after: str | None = "lease"
    """The title of an earlier row that must have passed."""


def expect(condition: object, complaint: str) -> None:
    if not condition:
        raise Failure("unexpected", complaint)
