"""State in files, shared by processes that may be killed at any moment.

Documents are replaced whole, journals grow by one write a line, and the kernel drops a dead
process's locks, so that a killed call leaves nothing half done.
"""

# ruff: noqa: PTH105, PTH123, PTH208
from __future__ import annotations

import fcntl
import os

from . import quick_json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, TypeAlias

    Json: TypeAlias = dict[str, Any]

exists = os.path.exists


def read_text(path: str) -> str:
    with open(path, encoding="utf-8", newline="") as file:
        return file.read()


def write_text(path: str, text: str, mode: int = 0o644) -> None:
    draft = f"{path}.{os.urandom(4).hex()}.draft"
    with open(os.open(draft, os.O_WRONLY | os.O_CREAT, mode), "wb") as file:
        file.write(text.encode())
    os.replace(draft, path)


def read(path: str) -> Json:
    document: Json = quick_json.loads(read_text(path))
    return document


def write(path: str, document: Json) -> None:
    write_text(path, quick_json.dumps(document))


def append(path: str, entry: Json) -> None:
    with open(path, "ab", buffering=0) as file:
        file.write(quick_json.dumps(entry).encode() + b"\n")


def entries(path: str) -> list[Json]:
    """The whole lines of a journal. The last may still be on its way."""
    lines = read_text(path).split("\n")[:-1] if exists(path) else []
    return [quick_json.loads(line) for line in lines]


def names(folder: str, suffix: str = "") -> list[str]:
    """The names in a folder that end in `suffix`, without it."""
    found = sorted(os.listdir(folder))
    return [name.removesuffix(suffix) for name in found if name.endswith(suffix)]


class Lock:
    """Exclusive use of a folder, from construction until `release` or the end of a `with`."""

    def __init__(self, folder: str) -> None:
        self._descriptor = os.open(folder, os.O_RDONLY)
        fcntl.flock(self._descriptor, fcntl.LOCK_EX)

    def release(self) -> None:
        os.close(self._descriptor)

    def __enter__(self) -> None:
        pass

    def __exit__(self, *error: object) -> None:
        self.release()
