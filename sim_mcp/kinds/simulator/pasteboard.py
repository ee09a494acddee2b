"""A simulator's clipboard. Text goes by stdin, and every write is read back."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import trio

from sim_mcp.base.errors import Failure
from sim_mcp.host.programs import XCRUN, Program
from sim_mcp.host.runner import Runner
from sim_mcp.kinds.simulator.simctl import Simctl

PBCOPY = Program("pbcopy", "add /usr/bin to the daemon's PATH")
PBPASTE = Program("pbpaste", PBCOPY.install)
SECONDS = 10


class Pasteboard:
    def __init__(self, runner: Runner, udid: str) -> None:
        self._runner = runner
        self._udid = udid

    async def read(self) -> str:
        return (await Simctl(self._runner).run("pbpaste", self._udid)).text

    async def write(self, text: str) -> None:
        await Simctl(self._runner).run("pbcopy", self._udid, stdin=text.encode())
        if await self.read() == text:
            return
        # On Xcode 27 simctl can exit with 0 and write nothing.
        async with self._sparing_the_macs(text):
            copy = "devicectl", "device", "pasteboard", "copy", "--device", self._udid
            done = await self._runner.run(XCRUN, *copy, stdin=text.encode(), timeout=SECONDS)
            has_it = await self.read() == text
        if not has_it:
            said = f" devicectl said: {done.complaint.rstrip('.')}." if done.status else ""
            message = f"The simulator's clipboard did not take the text.{said} Try again."
            raise Failure("clipboard_failed", message, outcome="refused")

    @asynccontextmanager
    async def _sparing_the_macs(self, text: str) -> AsyncIterator[None]:
        """Put the Mac's own clipboard text back, if devicectl replaces it during the block."""
        former = await self.read_the_macs()
        try:
            yield
        finally:
            with trio.move_on_after(SECONDS, shield=True), suppress(Failure):
                if former is not None and former != await self.read_the_macs() == text.encode():
                    await self._runner.run(PBCOPY, stdin=former)

    async def read_the_macs(self) -> bytes | None:
        with suppress(Failure):
            return (await self._runner.run(PBPASTE, timeout=SECONDS)).stdout
        return None
