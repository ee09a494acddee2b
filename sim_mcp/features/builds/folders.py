"""What builds leave in the daemon's folder, and keeping that within its limit. All of it blocks.

builds/<name>-<hash of the container's path>/
    record.json  DerivedData/  SourcePackages/
    apps/<hash of the app>/    a copy of the app, which no later build writes to
    <number>/                  one call's logs and results
builds/history/<name>.json     what the worktrees of a project have taught
"""

import hashlib
import os
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import trio
from msgspec import Struct

from sim_mcp.features.apps.installing.content import content_hash
from sim_mcp.features.builds.containers import Container
from sim_mcp.host.files import replace_file
from sim_mcp.host.home import Home

T = TypeVar("T")

CALLS_KEPT = 10
APPS_KEPT = 5
FACTS = "build.json"
"""Beside each copy of an app: its worktree, its commit and the mark of its sources."""
_RECORD = "record.json"


class Record(Struct):
    container: str = ""
    used_at: float = 0
    size: int | None = None
    """In bytes, unless it has been used since it was measured."""


class History(Struct):
    peak_memory: int = 0
    test_seconds: dict[str, float] = {}
    """By suite, what one of its tests took on average."""


def builds_folder(home: Home) -> Path:
    return home.folder / "builds"


def read(path: Path, kind: type[T]) -> T:
    """A file of ours, or the default if it is missing or damaged."""
    try:
        return msgspec.json.decode(path.read_bytes(), type=kind)
    except (OSError, ValueError, msgspec.DecodeError):
        return kind()


def write(path: Path, value: object) -> None:
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    replace_file(path, msgspec.json.encode(value))


class BuildFolder:
    """One container's own folder."""

    def __init__(self, home: Home, container: Container) -> None:
        name = re.sub(r"[^\w-]+", "_", container.name)[:40]
        digest = hashlib.sha256(os.fsencode(container.path)).hexdigest()[:8]
        self._container = container
        self.path = builds_folder(home) / f"{name}-{digest}"
        self.derived_data = self.path / "DerivedData"
        self.packages = self.path / "SourcePackages"
        self.history = builds_folder(home) / "history" / f"{name}.json"

    def note_use(self) -> None:
        write(self.path / _RECORD, Record(str(self._container.path), time.time()))

    def begin_call(self, in_use: frozenset[Path]) -> Path:
        """Make the folder for one call's files, and delete those of old calls."""
        self.note_use()
        numbers = sorted(int(path.name) for path in self.path.iterdir() if path.name.isdecimal())
        for old in {self.path / str(number) for number in numbers[: 1 - CALLS_KEPT]} - in_use:
            shutil.rmtree(old, ignore_errors=True)
        (new := self.path / str(max(numbers, default=0) + 1)).mkdir()
        return new

    def keep_app(self, app: Path) -> Path:
        """Copy an app, with its symbols, out of the next build's reach."""
        apps = self.path / "apps"
        if not (folder := apps / content_hash(app)).exists():
            shutil.rmtree(partial := apps / "partial", ignore_errors=True)
            for each in filter(Path.exists, (app, app.with_name(f"{app.name}.dSYM"))):
                shutil.copytree(each, partial / each.name, symlinks=True)
            partial.rename(folder)
        os.utime(folder)
        for old in sorted(apps.iterdir(), key=lambda path: path.stat().st_mtime)[:-APPS_KEPT]:
            shutil.rmtree(old, ignore_errors=True)
        return folder / app.name


def facts_beside(home: Home, app: Path) -> dict[str, Any]:
    """What is known of an app's build, if it is one of our copies."""
    is_ours = app.is_relative_to(builds_folder(home))
    return read(app.with_name(FACTS), dict[str, Any]) if is_ours else {}


def surplus(home: Home, room: int, in_use: frozenset[Path]) -> list[Path]:
    """The folders whose container has gone, then the least lately used until the rest fit."""
    records = {
        file.parent: read(file, Record) for file in builds_folder(home).glob(f"[!.]*/{_RECORD}")
    }
    doomed = [f for f, record in records.items() if f not in in_use and _has_gone(record.container)]
    others = sorted(records.keys() - set(doomed), key=lambda folder: records[folder].used_at)
    sizes = {folder: _size(folder, records[folder], folder in in_use) for folder in others}
    excess = sum(sizes.values()) - room
    # The newest stays whatever its size, or each of its builds would start from nothing.
    for folder in others[:-1]:
        if excess > 0 and folder not in in_use:
            doomed.append(folder)
            excess -= sizes[folder]
    return doomed


def set_aside(folder: Path) -> None:
    """Take a folder away at once. `delete_set_aside` does the slow part."""
    with suppress(OSError):
        folder.rename(folder.with_name(f".pruned-{time.time_ns()}"))


def delete_set_aside(home: Home) -> None:
    for folder in builds_folder(home).glob(".pruned-*"):
        shutil.rmtree(folder, ignore_errors=True)


def _has_gone(container: str) -> bool:
    try:
        Path(container).stat()
    except OSError as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)
    return False


def _size(folder: Path, record: Record, is_in_use: bool) -> int:
    if record.size is not None:
        return record.size
    size = sum(_file_sizes(folder))
    with suppress(OSError):
        if not is_in_use and read(folder / _RECORD, Record) == record:
            write(folder / _RECORD, Record(record.container, record.used_at, size))
    return size


def _file_sizes(folder: Path) -> Iterator[int]:
    for parent, _, names in os.walk(folder):
        trio.from_thread.check_cancelled()
        for name in names:
            with suppress(OSError):
                yield os.lstat(f"{parent}/{name}").st_size
