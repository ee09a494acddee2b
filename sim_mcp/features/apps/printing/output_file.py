"""A file that an app's stdout or stderr goes to, read as it grows and emptied as it is read."""

import os
from contextlib import suppress
from pathlib import Path

MAX_FILE = 2**20
"""A file that has grown by this much is emptied."""
MAX_READ = 128 * 2**10
"""What one reading takes. Of more, only the end is kept."""
_LONGEST_LINE = 4096


def prepare_folder(data: Path) -> Path:
    """Make the folder for these files in a simulator's data folder.

    `simctl launch` is reported to take a path as the Mac's, and also as one below the data folder.
    A link makes both the same place.
    """
    (folder := data / "tmp/sim-mcp-output").mkdir(0o700, parents=True, exist_ok=True)
    (alias := data / folder.relative_to("/")).parent.mkdir(parents=True, exist_ok=True)
    with suppress(FileExistsError):
        alias.symlink_to(folder)
    return folder


class OutputFile:
    """Its reads are small and local, so they need no thread."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._offset = self._emptied_at = 0
        self._unfinished = b""

    def read(self, *, is_last: bool = False) -> tuple[list[str], int]:
        """The new whole lines, and how many bytes before them were passed over."""
        try:
            with self.path.open("r+b", buffering=0) as file:
                fresh, skipped = self._take(file.fileno())
        except OSError:
            return [], 0
        if skipped:
            self._unfinished, fresh = b"", fresh.partition(b"\n")[2] or fresh
        *lines, unfinished = (self._unfinished + fresh.replace(b"\0", b"")).split(b"\n")
        self._unfinished = b"" if is_last else unfinished[:_LONGEST_LINE]
        texts = (line[:_LONGEST_LINE] for line in (*lines, unfinished if is_last else b""))
        return [text.decode(errors="replace").rstrip() for text in texts if text.strip()], skipped

    def empty(self) -> None:
        with suppress(OSError):
            size = self.path.stat().st_size
            os.truncate(self.path, 0)
            self._emptied_at, self._offset = size or self._emptied_at, 0

    def _take(self, descriptor: int) -> tuple[bytes, int]:
        size = os.fstat(descriptor).st_size
        # A writer that does not append goes on where it was, after a hole that takes no space.
        has_hole = size > self._emptied_at and os.pread(descriptor, 1, 0) == b"\0"
        begins_at = self._emptied_at if has_hole else 0
        offset = max(self._offset if self._offset <= size else 0, begins_at)
        start = max(offset, size - MAX_READ)
        fresh = os.pread(descriptor, size - start, start)
        self._offset = start + len(fresh)
        if size - begins_at > MAX_FILE:
            self.empty()
        return fresh, start - offset
