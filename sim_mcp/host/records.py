"""The files of stories. Each has `HANDLE.json`, `HANDLE.jsonl` and a folder `HANDLE.pictures`.

A record that cannot be written fails no call: the daemon's log says so instead.
"""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sim_mcp.host.files import private

log = logging.getLogger(__name__)

HANDLE = re.compile(r"[0-9a-f]{8}")
_STORY_FILE = re.compile(rf"({HANDLE.pattern})\.jsonl?")
_PICTURE = re.compile(rf"({HANDLE.pattern})-[0-9]{{1,20}}\.(?:jpg|png)")


class Records:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def handles(self) -> set[str]:
        with suppress(OSError):
            names = (path.name for path in self._folder.iterdir())
            return {found[1] for name in names if (found := _STORY_FILE.fullmatch(name))}
        return set()

    def read_heading(self, handle: str) -> bytes:
        return _read(self._folder / f"{handle}.json")

    def write_heading(self, handle: str, content: bytes) -> None:
        with _warning(handle):
            _replace(self._folder / f"{handle}.json", content)

    def read_actions(self, handle: str) -> list[bytes]:
        lines = _read(self._folder / f"{handle}.jsonl").splitlines()
        return [line for line in lines if line.endswith(b"}")]

    def append_action(self, handle: str, line: bytes) -> None:
        with _warning(handle), open(self._folder / f"{handle}.jsonl", "ab", opener=private) as file:
            # The newline goes first, so that a line torn by a crash spoils no other.
            file.write(b"\n" + line)

    def picture_names(self, handle: str) -> list[str]:
        """Oldest first."""
        with suppress(OSError):
            names = (path.name for path in (self._folder / f"{handle}.pictures").iterdir())
            return sorted(filter(_PICTURE.fullmatch, names))
        return []

    def picture_size(self, name: str) -> int:
        with suppress(OSError):
            return self._picture(name).stat().st_size
        return 0

    def read_picture(self, name: str) -> bytes:
        """Empty if there is none by that name, which may be any text."""
        return _read(self._picture(name)) if _PICTURE.fullmatch(name) else b""

    def write_picture(self, name: str, content: bytes) -> None:
        with _warning(name):
            self._picture(name).parent.mkdir(0o700, exist_ok=True)
            _replace(self._picture(name), content)

    def remove_picture(self, name: str) -> None:
        with _warning(name):
            self._picture(name).unlink(missing_ok=True)

    def _picture(self, name: str) -> Path:
        return self._folder / f"{name.partition('-')[0]}.pictures" / name


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return b""


def _replace(path: Path, content: bytes) -> None:
    """A reader finds the file whole. It is not synced, as no call should wait for the disk."""
    draft = path.with_name(f"{path.name}.new")
    with open(draft, "wb", opener=private) as file:
        file.write(content)
    draft.replace(path)


@contextmanager
def _warning(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        log.warning("cannot write the record %s: %s", name, error)
