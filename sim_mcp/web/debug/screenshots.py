"""The screenshots that holders took. The page never takes one itself."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import trio

from sim_mcp.base.errors import Code, Failure
from sim_mcp.host.runner import Runner
from sim_mcp.screen import pictures

LISTING_SECONDS = 1


class Screenshot(NamedTuple):
    taken_at: float
    path: Path


class Screenshots:
    def __init__(self, folder: Path, runner: Runner) -> None:
        self._runner = runner
        self._folder = folder
        self._listed: int | None = None
        self._newest: dict[str, Screenshot] = {}
        # One at a time, so that the page neither waits for the tools nor crowds them.
        self._listing = trio.CapacityLimiter(1)
        self._scaling = trio.CapacityLimiter(1)

    async def newest(self) -> dict[str, Screenshot]:
        """The newest screenshot by UDID. While the disk is slow, it is what was last found."""
        with trio.move_on_after(LISTING_SECONDS), suppress(OSError):
            await trio.to_thread.run_sync(self._list, limiter=self._listing, abandon_on_cancel=True)
        return self._newest

    async def thumbnail(self, udid: str) -> bytes:
        """A device's newest screenshot, as a JPEG."""
        # One that is half written, or was just pruned, is as good as none.
        with suppress(Failure):
            if screenshot := (await self.newest()).get(udid):
                async with self._scaling:
                    return await pictures.thumbnail(self._runner, screenshot.path)
        raise Failure(Code.NOT_FOUND, "That device has no screenshot. Its holder can take one.")

    def _list(self) -> None:
        changed = self._folder.stat().st_mtime_ns
        if changed == self._listed:
            return
        with os.scandir(self._folder) as entries:
            found = [
                Screenshot(entry.stat().st_mtime, Path(entry))
                for entry in entries
                if entry.name.endswith(".png")
            ]
        self._newest = {shot.path.name.rpartition("-")[0]: shot for shot in sorted(found)}
        self._listed = changed
