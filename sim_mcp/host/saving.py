"""Saving files where a person asked for them, without overwriting any."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import BinaryIO

from sim_mcp.base.errors import Failure


def save_new(path: Path, content: bytes) -> Path:
    """Write to `path`, or to `name-2.ext` and so on if that is taken. Returns where."""
    with _created(path) as (free, file):
        file.write(content)
    return free


def save_copy(source: Path, wanted: Path) -> Path:
    """Copy a file as `save_new` would write it. `wanted` is a folder unless it has its suffix."""
    is_a_file = wanted.suffix.lower() == source.suffix and not wanted.is_dir()
    with (
        _created(wanted if is_a_file else wanted / source.name) as (free, file),
        source.open("rb") as original,
    ):
        shutil.copyfileobj(original, file)
    return free


def numbered(path: Path) -> Iterator[Path]:
    yield path
    yield from (path.with_stem(f"{path.stem}-{number}") for number in count(2))


@contextmanager
def saving_in(folder: Path) -> Iterator[None]:
    """Make the folder, and put into words whatever goes wrong with writing to it."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        cause = "A file is in the way" if isinstance(error, FileExistsError) else error.strerror
        message = f"Nothing could be saved in {folder}: {cause}. Choose another folder."
        raise Failure("cannot_write", message) from error


@contextmanager
def _created(path: Path) -> Iterator[tuple[Path, BinaryIO]]:
    with saving_in(path.parent):
        for free in numbered(path):
            try:
                file = free.open("xb")
            except FileExistsError:
                continue
            try:
                with file:
                    yield free, file
            except OSError:
                free.unlink()
                raise
            return
