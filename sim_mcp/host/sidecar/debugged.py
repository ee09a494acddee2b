"""What a debugger leaves when it goes: an app to set running again, or a program to end."""

import os
import signal
import time
from collections.abc import Iterable
from contextlib import suppress

import msgspec
import psutil

MARK = "SIM_MCP_DEBUG_SESSION"
"""The variable by which the children of a launched program are known, wherever they go."""
DETACH_SECONDS = 2


class KnownProcess(msgspec.Struct, frozen=True, array_like=True):
    """A process, told apart from a later one with the same pid."""

    pid: int
    started: float


class Debugged(msgspec.Struct, tag="debugged", frozen=True):
    """The processes of one debug session."""

    session: str
    launched: bool
    """Whether the debugger started the program, with `MARK` set to `session`."""
    program: KnownProcess | None = None
    others: tuple[KnownProcess, ...] = ()
    """The debugger's own children, such as debugserver, and those of a launched program."""


def known(pid: int) -> KnownProcess | None:
    with suppress(psutil.Error):
        return KnownProcess(pid, psutil.Process(pid).create_time())
    return None


def with_others(entry: Debugged, adapter_pid: int) -> Debugged:
    """The entry, with the processes that belong to it now. This blocks for some ms."""
    found = []
    with suppress(psutil.Error):
        # Not its grandchildren: macOS makes an attached app the child of debugserver.
        found += psutil.Process(adapter_pid).children()
    with suppress(psutil.Error):
        for program in _alive([entry.program]) if entry.launched else ():
            found += program.children(recursive=True)
    others = {*entry.others, *filter(None, (known(process.pid) for process in found))}
    return msgspec.structs.replace(entry, others=tuple(others - {entry.program}))


def let_go(entry: Debugged, *, is_recent: bool = True) -> None:
    """Clear up after a debugger that has exited. This blocks.

    Unless that `is_recent`, the id of the program's process group may be another's by now.
    """
    if entry.launched:
        if entry.program and (is_recent or _alive([entry.program])):
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(entry.program.pid, signal.SIGKILL)
        _send(signal.SIGKILL, [*_alive([entry.program, *entry.others]), *_marked(entry.session)])
        return
    # A debug server that has lost its debugger lets go by itself, unless it hangs.
    deadline = time.monotonic() + DETACH_SECONDS
    while _alive(entry.others) and time.monotonic() < deadline:
        time.sleep(0.02)
    _send(signal.SIGKILL, _alive(entry.others))
    _send(signal.SIGCONT, _alive([entry.program]))


def _alive(processes: Iterable[KnownProcess | None]) -> list[psutil.Process]:
    found = []
    for each in filter(None, processes):
        with suppress(psutil.Error):
            process = psutil.Process(each.pid)
            is_same = abs(process.create_time() - each.started) <= 1
            if is_same and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process)
    return found


def _marked(session: str) -> list[psutil.Process]:
    found = []
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            if (process := psutil.Process(pid)).environ().get(MARK) == session:
                # macOS hides the variables of Apple's own programs.
                found += [process, *process.children(recursive=True)]
    return found


def _send(number: int, processes: list[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.Error):
            process.send_signal(number)
