"""Telling one build from another by its files. All of this blocks, and belongs in a trio thread.

No date or UUID would do: a build that compiles nothing can link again, and no UUID covers
resources or JavaScript.
"""

import hashlib
import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import trio

_DIGITS = 16
_MADE_IN_USE = (
    *(".DS_Store", "__pycache__", "-wal", "-shm", "-journal"),
    *(".realm.lock", ".realm.note", ".realm.management"),
)
"""No part of a build. A simulator lets an app write to its bundle, as opening a database does."""


def content_hash(bundle: Path) -> str:
    """A hash of the names and bytes of a bundle's files, wherever the bundle lies."""
    digest = hashlib.sha256()
    for name, status in _files(bundle):
        digest.update(os.fsencode(name) + b"\0")
        if stat.S_ISLNK(status.st_mode):
            digest.update(os.fsencode((bundle / name).readlink()) + b"\0")
        elif stat.S_ISREG(status.st_mode):
            with suppress(FileNotFoundError), (bundle / name).open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:_DIGITS]


def stamp(path: Path) -> str:
    """A text that changes when an archive does, or any file of a bundle. It reads no content."""
    digest = hashlib.sha256()
    with suppress(OSError):
        is_bundle = (path / "Info.plist").exists()
        for name, status in _files(path) if is_bundle else [("", path.stat())]:
            digest.update(ascii((name, status.st_size, status.st_ctime_ns)).encode())
    return digest.hexdigest()[:_DIGITS]


def _files(bundle: Path) -> Iterator[tuple[str, os.stat_result]]:
    folders = [""]
    while folders:
        trio.from_thread.check_cancelled()
        folder = folders.pop()
        # A build that is under way makes and removes files.
        with suppress(FileNotFoundError), os.scandir(bundle / folder) as entries:
            for entry in sorted(entries, key=lambda entry: entry.name):
                if entry.name.endswith(_MADE_IN_USE):
                    continue
                if entry.is_dir(follow_symlinks=False):
                    folders.append(f"{folder}{entry.name}/")
                else:
                    yield folder + entry.name, entry.stat(follow_symlinks=False)
