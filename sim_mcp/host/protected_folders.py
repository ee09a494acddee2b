"""The folders that macOS lets a background program read only once the user has agreed.

The first read raises a prompt on the Mac's screen, and blocks until somebody answers it.
"""

import errno
import os
from pathlib import Path

import trio

from sim_mcp.base.errors import Failure

PROMPT_SECONDS = 15

_WAY_OUT = (
    "macOS guards Documents, Desktop, Downloads, cloud folders and other disks. Ask the user to "
    "allow the daemon (listed as Python or sim-mcp) under System Settings > Privacy & Security > "
    "Files & Folders, or use a copy in another folder."
)


async def require_readable(path: Path) -> None:
    """Raise `no_permission` if macOS holds up or denies reading this. Other faults pass."""
    with trio.move_on_after(PROMPT_SECONDS):
        try:
            await trio.to_thread.run_sync(_open, path, abandon_on_cancel=True)
        except OSError as error:
            # A file's own mode gives EACCES.
            if error.errno == errno.EPERM:
                message = f"The daemon may not read {path}. {_WAY_OUT}"
                raise Failure("no_permission", message, outcome="refused") from error
        return
    message = (
        f"Reading {path} has waited {PROMPT_SECONDS} s, most likely for a privacy prompt on the "
        f"Mac's screen. Call again once that is answered. {_WAY_OUT}"
    )
    raise Failure("no_permission", message, outcome="refused")


def _open(path: Path) -> None:
    os.close(os.open(path, os.O_RDONLY | os.O_NONBLOCK))
