"""Injected faults, as a program meets them. Each is a file, and lifting it removes the file."""

from __future__ import annotations

import os
import sys
import time

from . import files
from .errors import Exit

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

    from .files import Json


def matches(words: Iterable[str], command: Iterable[str]) -> bool:
    """Whether the command holds these words, in this order."""
    rest = iter(command)
    return all(word in rest for word in words)


def suffer(
    folder: str,
    command: list[str],
    udid: str | None,
    sleep: Callable[[float], None] = time.sleep,
) -> None:
    for name in files.names(folder, ".json"):
        path = f"{folder}/{name}.json"
        if fault := _claim(folder, path, command, udid):
            _act_out(fault, path, sleep)


def _claim(folder: str, path: str, command: list[str], udid: str | None) -> Json | None:
    with files.Lock(folder):
        if not files.exists(path):
            return None
        fault = files.read(path)
        aimed_here = fault["udid"] in (None, udid) and matches(fault["words"], command)
        if not aimed_here or fault["times"] == 0:
            return None
        if fault["times"] is not None:
            files.write(path, fault | {"times": fault["times"] - 1})
        return fault


def _act_out(fault: Json, path: str, sleep: Callable[[float], None]) -> None:
    if fault["warn"]:
        print(fault["warn"], file=sys.stderr, flush=True)
    sleep(fault["delay"])
    while fault["hang"] and files.exists(path):
        sleep(0.02)
    if fault["crash"]:
        # SIGKILL, because other signals leave a core file or open a crash dialog on a Mac.
        os.kill(os.getpid(), 9)
    if fault["fail"]:
        raise Exit(*fault["fail"])
