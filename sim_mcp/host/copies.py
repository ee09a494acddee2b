"""Copying files out of an app's container. All of this blocks, and belongs in a trio thread."""

import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import trio

from sim_mcp.base.errors import Code, Failure, suggestion


def copy_out(container: Path, part: str, destination: Path, max_bytes: int) -> dict[str, int]:
    """Copy `part` to the same place below a new folder. Returns the size of each file by name.

    Links are copied as links, so nothing outside the container is read.
    """
    try:
        container = container.resolve()
        found = _survey(_inside(container, part))
        if (size := sum(status.st_size for status in found.values())) > max_bytes:
            raise Failure(
                Code.TOO_LARGE,
                f"That is {size / 2**20:,.0f} MB, over SIM_MCP_ARTEFACT_MB. Pass a `path` to copy "
                f"less, or read it in place: {container}",
            )
        with filling(destination):
            return _copy(found, container, destination)
    except OSError as error:
        raise copy_failed(error) from error


@contextmanager
def filling(folder: Path) -> Iterator[None]:
    """A new folder for its owner alone, which is removed unless the block finishes."""
    folder.parent.mkdir(0o700, parents=True, exist_ok=True)
    folder.mkdir(0o700)
    try:
        yield
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise


def copy_failed(error: OSError) -> Failure:
    return Failure("storage", f"The copy failed: {error}. Check `output_dir` and the free space.")


def _inside(container: Path, part: str) -> Path:
    # Before Python 3.13, `resolve` raises RuntimeError for a loop of links.
    source = Path(os.path.realpath(container / part))
    if not source.is_relative_to(container):
        message = "`path` must lie inside the container, such as Documents/notes.sqlite."
        raise Failure("invalid_argument", message)
    if not source.exists():
        nearest = next(folder for folder in source.parents if folder.is_dir())
        names = sorted(str(path.relative_to(container)) for path in nearest.iterdir())
        there = suggestion(part, names) or f" There is: {', '.join(names[:20]) or 'nothing'}."
        raise Failure(Code.NOT_FOUND, f"The container has no {part}.{there}")
    return source


def _survey(source: Path) -> dict[Path, os.stat_result]:
    # A database's newest rows are in the files beside it.
    beside = [Path(f"{source}{end}") for end in ("-wal", "-shm", "-journal") if source.is_file()]
    paths, found = [source, *beside], {}
    for path in paths:
        trio.from_thread.check_cancelled()
        # A running app makes and removes files all the time.
        with suppress(FileNotFoundError):
            found[path] = path.lstat()
            if stat.S_ISDIR(found[path].st_mode):
                paths += path.iterdir()
    return found


def _copy(found: dict[Path, os.stat_result], container: Path, destination: Path) -> dict[str, int]:
    sizes = {}
    for path, status in found.items():
        trio.from_thread.check_cancelled()
        name = path.relative_to(container)
        if stat.S_ISDIR(status.st_mode):
            (destination / name).mkdir(parents=True, exist_ok=True)
        elif stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode):
            (destination / name).parent.mkdir(parents=True, exist_ok=True)
            with suppress(FileNotFoundError):
                shutil.copy(path, destination / name, follow_symlinks=False)
                sizes[str(name)] = status.st_size
    return sizes
