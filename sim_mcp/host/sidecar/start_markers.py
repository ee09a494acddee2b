"""Knowing a helper in the instant between its start and its line in the journal.

Its pid cannot be written down before it exists, so it is born with a tag: an open descriptor of an
empty file beside the journal. The file is removed once the line is written. Nobody has permission
to open it, so whoever holds one that a dead daemon left can only have inherited it.

An environment variable would not do, as macOS hides those of Apple's own programs.
"""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil

_PREFIX = "starting-"


@contextmanager
def tag(folder: Path) -> Iterator[list[int]]:
    """The descriptors for a new process to inherit. A full disk gives none."""
    path = folder / f"{_PREFIX}{os.urandom(8).hex()}"
    descriptors = []
    with ExitStack() as stack:
        with suppress(OSError):
            descriptors.append(os.open(path, os.O_RDONLY | os.O_CREAT | os.O_EXCL, 0))
            stack.callback(os.close, *descriptors)
            stack.callback(path.unlink, missing_ok=True)
        yield descriptors


@contextmanager
def tagged_groups(folder: Path) -> Iterator[set[int]]:
    """The process groups that hold a dead daemon's tags. Leaving the block removes the tags.

    A child has its own group by now: until then it shared the pipe that holds the guardian back.
    """
    names = {path.name for path in folder.glob(f"{_PREFIX}*")}
    groups = set()
    for process in psutil.process_iter() if names else ():
        with suppress(psutil.Error, OSError):
            is_ours = process.uids().real == os.getuid()
            if is_ours and any(Path(file.path).name in names for file in process.open_files()):
                groups.add(os.getpgid(process.pid))
    yield groups - {os.getpgrp()}
    for name in names:
        (folder / name).unlink(missing_ok=True)
