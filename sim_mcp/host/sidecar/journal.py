"""The record of what a dead daemon would leave behind, and the clean-up that reads it.

One JSON object a line: `Spawned` after each start of a helper, `Reaped` after each end. These need
to outlast only the daemon, as processes die with the machine. A `HostChange` outlasts the machine
too, so it is synced to disk before the change is made, and kept until it is `Undone`. A program
that is `Debugged` is let go of, unless it has been `Released`.
"""

import contextlib
import logging
import os
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import msgspec
import psutil

from sim_mcp.host.sidecar import descendants, start_markers
from sim_mcp.host.sidecar.debugged import Debugged, let_go

log = logging.getLogger(__name__)

COMPACT_AFTER_LINES = 2000
UNDO_SECONDS = 10
SCRATCH = "scratch"


class Spawned(msgspec.Struct, tag="spawned"):
    pid: int
    """Also the id of its process group."""
    started: float
    """Tells the process from a later one with the same pid."""
    stop_signal: int
    """How to ask it to end; 0 if it ends by itself when its stdin closes."""
    grace: float
    with_descendants: bool = False


class Reaped(msgspec.Struct, tag="reaped"):
    pid: int


Words = tuple[str, ...]


class HostChange(msgspec.Struct, tag="host_change", frozen=True):
    """A setting of the Mac, and how to put it back. Programs are named by their whole paths."""

    program: str
    sudo: str | None
    probe: Words
    """The arguments that print the setting. They also tell one change from another."""
    ours: Words
    """Lines that the probe prints unless somebody has changed the setting since."""
    undo: tuple[Words, ...]

    def is_ours(self, printed: str) -> bool:
        return set(self.ours) <= {line.strip() for line in printed.splitlines()}


class Undone(msgspec.Struct, tag="undone"):
    probe: Words


class Released(msgspec.Struct, tag="released"):
    session: str


Entry = Spawned | Reaped | HostChange | Undone | Debugged | Released
_decoder: msgspec.json.Decoder[Entry] = msgspec.json.Decoder(Entry)


class Journal:
    """The daemon's side. `replay` the former one first: only what that failed to undo is kept."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._running: dict[int, Spawned] = {}
        self._changes = {change.probe: change for change in _read(path)[1]}
        self._debugged: dict[str, Debugged] = {}
        self._lines = 0

    @property
    def _open(self) -> list[Entry]:
        return [*self._running.values(), *self._debugged.values(), *self.host_changes]

    @property
    def host_changes(self) -> list[HostChange]:
        return list(self._changes.values())

    def changing(self, change: HostChange) -> None:
        """Record a change of the Mac. If this raises `OSError`, the change must not be made."""
        _rewrite(self._path, [*self._open, change])
        self._changes[change.probe] = change

    def amend(self, change: HostChange) -> None:
        self._changes[change.probe] = change
        self._write(change)

    def undone(self, change: HostChange) -> None:
        if self._changes.pop(change.probe, None):
            self._write(Undone(change.probe))

    def starting(self) -> contextlib.AbstractContextManager[list[int]]:
        """Start a process with these descriptors, and call `spawned`, inside the block."""
        return start_markers.tag(self._path.parent)

    @contextlib.contextmanager
    def scratch(self) -> Iterator[Path]:
        """A private folder that goes with the block, or with the daemon if that is killed."""
        (parent := self._path.with_name(SCRATCH)).mkdir(0o700, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=parent, ignore_cleanup_errors=True) as folder:
            yield Path(folder)

    def spawned(
        self, pid: int, stop_signal: int, grace: float, with_descendants: bool = False
    ) -> None:
        with contextlib.suppress(psutil.NoSuchProcess):
            started = psutil.Process(pid).create_time()
            entry = Spawned(pid, started, stop_signal, grace, with_descendants)
            self._running[pid] = entry
            self._write(entry)

    def reaped(self, pid: int) -> None:
        if self._running.pop(pid, None):
            self._write(Reaped(pid))

    def debugging(self, entry: Debugged) -> None:
        self._debugged[entry.session] = entry
        self._write(entry)

    def released(self, session: str) -> None:
        if self._debugged.pop(session, None):
            self._write(Released(session))

    def rewrite(self) -> None:
        """Write the file anew, with only what is still open. Raises `OSError`."""
        _rewrite(self._path, self._open)
        self._lines = 0

    def _write(self, entry: Entry) -> None:
        self._lines += 1
        try:
            if self._lines < COMPACT_AFTER_LINES:
                _append(self._path, [entry])
            else:
                self.rewrite()
        except OSError as error:
            # Holders keep working on a full disk. The rewrite catches up once there is room.
            log.warning("cannot write the journal: %s", error)
            self._lines = COMPACT_AFTER_LINES


def _append(path: Path, entries: list[Entry], *, sync: bool = False) -> None:
    with open(path, "ab", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(msgspec.json.Encoder().encode_lines(entries))
        if sync:
            file.flush()
            os.fsync(file.fileno())


def _rewrite(path: Path, entries: list[Entry]) -> None:
    transaction = path.with_suffix(".new")
    transaction.unlink(missing_ok=True)
    _append(transaction, entries, sync=any(isinstance(entry, HostChange) for entry in entries))
    transaction.replace(path)


def replay(path: Path, *, just_died: bool = False) -> list[int]:
    """Undo the journal's host changes, end its process groups, and return the ids of those.

    A group whose leader has exited cannot prove that it is ours. It is ended only if the daemon
    has `just_died`, when its id has had no time to be reused.
    """
    running, changes, debugged = _read(path)
    groups = [entry for entry in running if _is_ours(entry, leaderless=just_died)]
    with start_markers.tagged_groups(path.parent) as tagged:
        # One that the journal lacks has only just begun, so it has nothing to save.
        for pid in tagged.difference(group.pid for group in groups):
            signal_group(pid, signal.SIGKILL)
            groups.append(Spawned(pid, started=0, stop_signal=0, grace=1))
    noted = {group.pid: descendants.find(group.pid) for group in groups if group.with_descendants}
    began = time.monotonic()
    for group in groups:
        signal_group(group.pid, group.stop_signal)
    stuck = [change for change in changes if not _undo(change)]
    for group in sorted(groups, key=lambda group: group.grace):
        while _is_running(group.pid) and time.monotonic() < began + group.grace:
            time.sleep(0.02)
        signal_group(group.pid, signal.SIGKILL)
        if group.with_descendants:
            descendants.kill(group.pid, noted[group.pid])
    for session in debugged:
        let_go(session, is_recent=just_died)
    # Only now, as a program may write its last file while it stops.
    shutil.rmtree(path.with_name(SCRATCH), ignore_errors=True)
    if groups:
        # One of them may have been making a change while it was being undone.
        stuck = [change for change in changes if not _undo(change)]
    if stuck:
        log.warning("cannot restore these settings of the Mac: %s", [c.probe for c in stuck])
        _rewrite(path, [*stuck])
    else:
        path.unlink(missing_ok=True)
    return [group.pid for group in groups]


def succeeded(status: int, printed: str) -> bool:
    """Whether `networksetup` worked. It can report an error and still exit with 0."""
    return status == 0 and "** Error" not in printed


def _undo(change: HostChange) -> bool:
    def run(*argv: str) -> tuple[int, str]:
        done = subprocess.run(
            argv, input="", capture_output=True, errors="replace", timeout=UNDO_SECONDS
        )
        return done.returncode, done.stdout + done.stderr

    def apply(args: Words) -> bool:
        if succeeded(*run(change.program, *args)):
            return True
        return change.sudo is not None and succeeded(*run(change.sudo, "-n", change.program, *args))

    try:
        status, printed = run(change.program, *change.probe)
        if not succeeded(status, printed):
            return False
        return not change.is_ours(printed) or all(map(apply, change.undo))
    except (OSError, subprocess.TimeoutExpired):
        return False


def signal_group(group: int, number: int) -> None:
    # macOS answers EPERM, not ESRCH, when only zombies are left in the group.
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(group, number)


def _read(path: Path) -> tuple[list[Spawned], list[HostChange], list[Debugged]]:
    running: dict[int, Spawned] = {}
    changes: dict[Words, HostChange] = {}
    debugged: dict[str, Debugged] = {}
    for line in path.read_bytes().splitlines() if path.exists() else []:
        # The daemon may have died halfway through its last line.
        with contextlib.suppress(msgspec.DecodeError, UnicodeDecodeError):
            match entry := _decoder.decode(line):
                case Spawned():
                    running[entry.pid] = entry
                case Reaped():
                    running.pop(entry.pid, None)
                case HostChange():
                    changes[entry.probe] = entry
                case Undone():
                    changes.pop(entry.probe, None)
                case Debugged():
                    debugged[entry.session] = entry
                case Released():
                    debugged.pop(entry.session, None)
    return list(running.values()), list(changes.values()), list(debugged.values())


def _is_ours(entry: Spawned, *, leaderless: bool) -> bool:
    try:
        return abs(psutil.Process(entry.pid).create_time() - entry.started) <= 1
    except psutil.NoSuchProcess:
        return leaderless
    except psutil.AccessDenied:
        return False


def _is_running(pid: int) -> bool:
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
