"""Capturing what the apps that the daemon launches print.

An app runs on after its lease, with its output files open. So one actor beside the pool reads them
for as long as the app lives, which keeps them small. Hand-over erases all that they held.
"""

import secrets
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from time import time
from typing import Any

from msgspec import Struct

from actors import Actor, Message, Ref, receives
from sim_mcp.core.actor import HELPER, DaemonActor
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.feature import DaemonState
from sim_mcp.core.lease.observers import AppObserver
from sim_mcp.core.undo_log import DeviceRecord
from sim_mcp.features.apps.model.printed import PrintedLines, echoes_the_log
from sim_mcp.features.apps.printing.output_file import OutputFile, prepare_folder
from sim_mcp.host.process_watch import HostProcess

READ_SECONDS = 0.25
UNBUFFERED = {"NSUnbufferedIO": "YES"}
"""Without it, what is printed to a file waits in the app until some kilobytes have gathered."""


class Output(Struct, frozen=True):
    """Where one run of an app prints."""

    stem: str
    process: str
    """The executable's name."""
    pid: int | None = None
    started_at: float = 0

    @property
    def paths(self) -> dict[str, Path]:
        return {stream: Path(f"{self.stem}.{stream}") for stream in ("stdout", "stderr")}


_OUTPUTS = DeviceRecord("output", list[Output])


@dataclass
class _Reading:
    udid: str
    output: Output
    process: HostProcess
    files: list[OutputFile]


class Printing(DaemonState):
    """The output files that are being read, and each simulator's latest lines."""

    actor: Ref

    def __init__(self) -> None:
        self.readings: list[_Reading] = []
        self._lines: dict[str, PrintedLines] = {}

    @property
    def pids(self) -> set[int | None]:
        return {reading.output.pid for reading in self.readings}

    def lines(self, udid: str) -> PrintedLines:
        return self._lines.setdefault(udid, PrintedLines())


def _stored(daemon: Daemon, udid: str) -> list[Output]:
    return _OUTPUTS.read(daemon, udid) or []


def prepare(daemon: Daemon, udid: str, bundle: Path, process: str) -> Output | None:
    """Make the files for a launch of this installed bundle. No launch fails for want of them."""
    with suppress(OSError, IndexError):
        output = Output(str(prepare_folder(bundle.parents[4]) / secrets.token_hex(6)), process)
        _OUTPUTS.note(daemon, udid, [*_stored(daemon, udid), output])
        for path in output.paths.values():
            path.touch(0o600)
        return output
    return None


def follow(daemon: Daemon, udid: str, prepared: Output, pid: int | None) -> None:
    """Read the files from now on, or remove them if the launch gave no process."""
    if not pid:
        _remove(daemon, udid, prepared)
        return
    output = Output(prepared.stem, prepared.process, pid, HostProcess(pid).started_at)
    _OUTPUTS.note(daemon, udid, [output if o == prepared else o for o in _stored(daemon, udid)])
    _begin(daemon, udid, output)
    Printing.of(daemon).actor.signal(_Wake())


def _begin(daemon: Daemon, udid: str, output: Output) -> None:
    process = HostProcess(output.pid) if output.pid else None
    # After a restart, the pid may be another process's.
    if process and process.is_alive and abs(process.started_at - output.started_at) > 5:
        process = None
    if not process:
        _remove(daemon, udid, output)
        return
    files = [OutputFile(path) for path in output.paths.values()]
    Printing.of(daemon).readings.append(_Reading(udid, output, process, files))


def _remove(daemon: Daemon, udid: str, output: Output) -> None:
    for path in output.paths.values():
        with suppress(OSError):
            path.unlink()
    _OUTPUTS.note(daemon, udid, [o for o in _stored(daemon, udid) if o != output] or None)


def _read(daemon: Daemon, udid: str | None = None) -> None:
    printing = Printing.of(daemon)
    for reading in [each for each in printing.readings if udid in (None, each.udid)]:
        output, has_ended = reading.output, not reading.process.is_alive
        lines = printing.lines(reading.udid)
        for file in reading.files:
            texts, skipped = file.read(is_last=has_ended)
            if skipped:
                texts.insert(0, f"… {skipped:,} bytes came too fast to keep")
            fresh = [text for text in texts if not echoes_the_log(text)]
            lines.add(time(), output.process, output.pid or 0, fresh)
        if has_ended:
            printing.readings.remove(reading)
            _remove(daemon, reading.udid, output)


def printed_on(daemon: Daemon, udid: str) -> PrintedLines:
    """The simulator's lines, up to this moment."""
    _read(daemon, udid)
    return Printing.of(daemon).lines(udid)


def erase(daemon: Daemon, udid: str) -> None:
    """Forget what was printed, in memory and on disk."""
    printed_on(daemon, udid).clear()
    for reading in Printing.of(daemon).readings:
        for file in reading.files if reading.udid == udid else ():
            file.empty()


class _Wake(Message):
    pass


class OutputReader(DaemonActor):
    """The actor that reads the output files while there are any."""

    def __init__(self, daemon: Daemon) -> None:
        self._daemon = daemon
        self._is_reading = False

    async def start(self) -> None:
        self._read()

    @receives(_Wake)
    def _wake(self, _: _Wake) -> None:
        if not self._is_reading:
            self._read()

    def _read(self) -> None:
        _read(self._daemon)
        apps = len(Printing.of(self._daemon).readings)
        self.show(f"reading what {apps} apps print" if apps else "idle")
        self._is_reading = bool(apps)
        if apps:
            self.after(READ_SECONDS, self._read)


async def start(daemon: Daemon, root: Actor) -> None:
    """Go on with the files of an earlier daemon, whose replies had what they hold."""
    for udid in [device.identity.udid for device in daemon.ledger.pool.devices]:
        if outputs := _stored(daemon, udid):
            for output in outputs:
                _begin(daemon, udid, output)
            printed_on(daemon, udid).take()
    Printing.of(daemon).actor = root.spawn("prints", partial(OutputReader, daemon), HELPER)


class PrintObserver(AppObserver):
    """The observer that gives replies their `printed`."""

    def __init__(self, daemon: Daemon, udid: str) -> None:
        self._daemon = daemon
        self._udid = udid

    async def report(self) -> dict[str, Any]:
        lines = printed_on(self._daemon, self._udid).take()
        return {"printed": lines} if lines else {}
