"""Listing a folder by content, and making one match a listing. All of it belongs in a thread."""

import hashlib
import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import trio

from sim_mcp.fleet.model.listing import MAX_ENTRIES, Entry, Listing, check_size


class Hashes:
    """The hashes of files that were read or written before, while those stay untouched."""

    def __init__(self) -> None:
        self._by_path: dict[str, tuple[tuple[int, ...], bytes]] = {}
        self.last_seen_at: dict[bytes, str] = {}

    def of(self, path: str, status: os.stat_result) -> bytes:
        known = self._by_path.get(path)
        if known and known[0] == _stamp(status):
            return known[1]
        digest = hash_of(path)
        self.note(path, status, digest)
        return digest

    def note(self, path: str, status: os.stat_result, digest: bytes) -> None:
        if max(len(self._by_path), len(self.last_seen_at)) > MAX_ENTRIES:
            self._by_path, self.last_seen_at = {}, {}
        self._by_path[path] = _stamp(status), digest
        self.last_seen_at[digest] = path


def _stamp(status: os.stat_result) -> tuple[int, ...]:
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def hash_of(path: str | Path) -> bytes:
    with open(path, "rb") as file:  # noqa: PTH123
        return hashlib.file_digest(file, "sha256").digest()


def below(root: Path, name: str) -> str:
    """As text, since making a `Path` for each of a bundle's files costs more than its `stat`."""
    return f"{root}/{name}" if name else str(root)


def scan(root: Path, hashes: Hashes) -> Listing:
    """List what is at `root`. Only a link at the root itself is followed."""
    found, size = [], 0
    for name, status in _walk(root):
        found.append((name, status))
        size += status.st_size
        check_size(len(found), size)
    entries = []
    for name, status in found:
        trio.from_thread.check_cancelled()
        path = below(root, name)
        # A build that is under way makes and removes files.
        with suppress(FileNotFoundError):
            if stat.S_ISDIR(status.st_mode):
                entries.append(Entry(name))
            elif stat.S_ISLNK(status.st_mode):
                entries.append(Entry(name, target=os.readlink(path)))  # noqa: PTH115
            elif stat.S_ISREG(status.st_mode):
                mode, modified = status.st_mode & 0o777 | 0o600, max(status.st_mtime_ns, 0)
                entries.append(Entry(name, hashes.of(path, status), status.st_size, mode, modified))
    return tuple(entries)


def _walk(root: Path) -> Iterator[tuple[str, os.stat_result]]:
    try:
        yield "", (status := root.stat())
    except (FileNotFoundError, NotADirectoryError):
        return
    folders = [""] if stat.S_ISDIR(status.st_mode) else []
    while folders:
        trio.from_thread.check_cancelled()
        folder = folders.pop()
        with suppress(FileNotFoundError), os.scandir(root / folder) as entries:
            for entry in entries:
                with suppress(FileNotFoundError):
                    yield folder + entry.name, entry.stat(follow_symlinks=False)
                    if entry.is_dir(follow_symlinks=False):
                        folders.append(f"{folder}{entry.name}/")


def arrange(root: Path, wanted: Listing, hashes: Hashes, scratch: Path) -> list[Entry]:
    """Make `root` match a checked listing as far as files here allow. Returns those it lacks."""
    present = {entry.name: entry for entry in scan(root, hashes)}
    by_name = {entry.name: entry for entry in wanted}
    for name, entry in reversed(list(present.items())):
        new = by_name.get(name)
        if not new or (new.is_folder, new.target) != (entry.is_folder, entry.target):
            del present[name]
            (shutil.rmtree if entry.is_folder else os.unlink)(below(root, name))
    lacking = []
    for entry in wanted:
        trio.from_thread.check_cancelled()
        if present.get(entry.name) == entry:
            continue
        if entry.is_folder:
            (root / entry.name).mkdir()
        elif entry.target:
            (root / entry.name).symlink_to(entry.target)
        elif not _copy_known(root, entry, hashes, scratch / "copy"):
            lacking.append(entry)
    return lacking


def _copy_known(root: Path, entry: Entry, hashes: Hashes, part: Path) -> bool:
    try:
        shutil.copyfile(hashes.last_seen_at[entry.hash], part)
    except (KeyError, OSError):
        return False
    return put_in_place(part, root, entry, hashes)


def write_chunk(part: Path, offset: int, data: bytes) -> None:
    with os.fdopen(os.open(part, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
        file.seek(offset)
        file.write(data)


def read_chunk(path: str, offset: int, size: int) -> bytes | None:
    with suppress(OSError, ValueError, OverflowError), open(path, "rb") as file:  # noqa: PTH123
        file.seek(offset)
        return file.read(size)
    return None


def put_in_place(part: Path, root: Path, entry: Entry, hashes: Hashes) -> bool:
    """Make `part` the entry's file, if it has the entry's content."""
    if hash_of(part) != entry.hash:
        return False
    part.chmod(entry.mode & 0o777 | 0o600)
    # An app's age is told from its executable's date.
    os.utime(part, ns=(entry.modified_ns, entry.modified_ns))
    path = below(root, entry.name)
    hashes.note(path, part.replace(path).stat(), entry.hash)
    return True
