"""Starting the guardian, and finishing the clean-up of a daemon that died."""

import fcntl
import logging
import os
import subprocess
import sys
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

import trio

from sim_mcp.host.files import is_at, private
from sim_mcp.host.home import Home
from sim_mcp.host.sidecar.journal import replay

log = logging.getLogger(__name__)

COMMAND = [sys.executable, "-P", "-m", "sim_mcp.host.sidecar.guardian"]


@contextmanager
def recovered(home: Home) -> Iterator[int]:
    """Wait for the former guardian, end what it missed, and give the lock to pass to the next."""
    with open(home.cleanup_lock, "ab", opener=private) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if ended := replay(home.journal):
            log.warning("ended processes that a former daemon left running: %s", ended)
        yield lock.fileno()


def lock_again(home: Home, lock: int) -> None:
    """Make `lock` hold a new clean-up lock, if its file has gone. A later guardian inherits it."""
    if not is_at(lock, home.cleanup_lock):
        with open(home.cleanup_lock, "ab", opener=private) as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            os.dup2(file.fileno(), lock, inheritable=False)


@asynccontextmanager
async def open_guardian(home: Home, lock: int) -> AsyncIterator[trio.Process]:
    """Run a guardian. Leaving the block sets it off, so first end every helper."""
    process = await trio.lowlevel.open_process(
        [*COMMAND, str(home.journal)],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        pass_fds=[lock],
        start_new_session=True,
    )
    assert process.stdin
    try:
        yield process
    finally:
        with trio.CancelScope(shield=True):
            await process.stdin.aclose()
            await process.wait()
