"""The daemon's own records on disk."""

import logging
import os
import re
import shutil
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path

import trio

from sim_mcp.base.errors import Failure
from sim_mcp.host.artefacts import Artefact
from sim_mcp.host.files import replace_file
from sim_mcp.host.home import Home
from sim_mcp.host.records import Records

log = logging.getLogger(__name__)


class Disk:
    def __init__(self, home: Home, require_folder: Callable[[], None] = lambda: None) -> None:
        self._require_folder = require_folder
        self.state_file = home.state_file
        self.records = Records(home.lease_logs)

    def read_state(self) -> bytes | None:
        try:
            return self.state_file.read_bytes()
        except FileNotFoundError:
            return None

    async def write_state(self, content: bytes) -> None:
        self._require_folder()
        try:
            await trio.to_thread.run_sync(replace_file, self.state_file, content)
        except OSError as error:
            raise Failure(
                "storage",
                f"The daemon cannot write {self.state_file}: {error.strerror}. Free some disk "
                "space or repair that folder, then try again.",
                outcome="refused",
            ) from error

    def set_state_aside(self) -> Path:
        stem = f"{self.state_file}.corrupt-{time.strftime('%Y%m%d-%H%M%S')}"
        names = (Path(f"{stem}-{number}" if number else stem) for number in count())
        return self.state_file.rename(next(name for name in names if not name.exists()))

    async def find_artefacts(
        self, places: Sequence[tuple[Path, re.Pattern[str]]]
    ) -> list[Artefact]:
        """The entries of each folder whose whole names fit its pattern."""
        found = {}
        for folder, pattern in places:
            for each in await trio.to_thread.run_sync(
                _find, folder, pattern, abandon_on_cancel=True
            ):
                found[each.path] = each
        return list(found.values())

    async def remove_artefacts(self, artefacts: Sequence[Artefact]) -> None:
        for artefact in artefacts:
            try:
                await trio.to_thread.run_sync(_remove, artefact.path, abandon_on_cancel=True)
            except OSError as error:
                log.warning("cannot prune %s: %s", artefact.path, error)


def _find(folder: Path, pattern: re.Pattern[str]) -> list[Artefact]:
    found = []
    # Most of these folders are made on first use, and any entry may go while it is measured.
    with suppress(OSError):
        for path in folder.iterdir():
            with suppress(OSError):
                if (named := pattern.fullmatch(path.name)) and not path.is_symlink():
                    stat = path.stat()
                    size = _tree_size(path) if path.is_dir() else stat.st_size
                    found.append(Artefact(path, named["owner"], size, stat.st_mtime, stat.st_ctime))
    return found


def _tree_size(root: Path) -> int:
    return sum(
        Path(folder, name).lstat().st_size for folder, _, names in os.walk(root) for name in names
    )


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
