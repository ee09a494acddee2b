"""`sim-mcp logs`."""

import os
import time
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import Annotated, TextIO

from cyclopts import Parameter, validators

from sim_mcp.base.errors import Failure
from sim_mcp.cli.connection.remote import find_home
from sim_mcp.cli.options import Flag, Virtual
from sim_mcp.cli.text import printable

POLL_SECONDS = 0.2


def logs(
    *,
    lines: Annotated[int, Parameter(alias="-n", validator=validators.Number(gte=0))] = 50,
    follow: Annotated[Flag, Parameter(alias="-f")] = False,
    launchd: Flag = False,
    virtual: Virtual = False,
) -> None:
    """Print the end of the daemon's log.

    Parameters
    ----------
    lines
        How many lines.
    follow
        Go on printing new lines, across rotations and restarts.
    launchd
        Print what the daemon wrote to launchd instead, such as why it cannot start.
    """
    home = find_home(virtual=virtual)
    path = home.launchd_log if launchd else home.log
    if not path.exists():
        raise Failure("no_log", f"{path} does not exist yet. `sim-mcp doctor` may say why.")
    with _open(path) as file:
        last = deque(file, lines)
        older = path.with_name(f"{path.name}.1")
        if len(last) < lines and older.exists():
            with _open(older) as rotated:
                _show("".join(deque(rotated, lines - len(last))))
        _show("".join(last))
        if not follow:
            return
        _follow(path, file)
    while True:
        with _open(path) as file:
            _follow(path, file)


def _follow(path: Path, file: TextIO) -> None:
    """Print what the log gains, until `path` no longer continues `file`."""
    replaced = False
    while not replaced:
        time.sleep(POLL_SECONDS)
        # Half way through a rotation there is no file.
        with suppress(FileNotFoundError):
            now = path.stat()
            same = os.path.samestat(now, os.fstat(file.fileno()))
            replaced = not same or now.st_size < file.tell()
        _show(file.read())


def _open(path: Path) -> TextIO:
    return path.open(encoding="utf-8", errors="replace")


def _show(text: str) -> None:
    print(printable(text), end="", flush=True)
