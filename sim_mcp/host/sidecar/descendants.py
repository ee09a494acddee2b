"""The processes that a helper started in process groups of their own, as xcodebuild does."""

import os
from collections.abc import Iterable
from contextlib import suppress

import psutil


def find(leader: int) -> set[psutil.Process]:
    """Those below a helper, and those in its session, where orphans stay. It takes some ms."""
    found: set[psutil.Process] = set()
    with suppress(psutil.Error):
        found.update(psutil.Process(leader).children(recursive=True))
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            if pid != leader and os.getsid(pid) == leader:
                found.add(psutil.Process(pid))
    return found


def kill(leader: int, noted: Iterable[psutil.Process] = ()) -> None:
    """Kill those that remain. One that has left the session is known only if it was `noted`."""
    for process in find(leader).union(noted):
        # psutil spares a later process that has the same pid.
        with suppress(psutil.Error):
            process.kill()
