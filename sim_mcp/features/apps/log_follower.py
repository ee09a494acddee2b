"""Following the errors and faults of a lease's apps, for the replies to its actions.

One `log stream` covers every installed app, and starts before the first launch, so that it needs
no pid and misses nothing of a launch. Replies carry only the apps that the lease watches.
"""

from collections.abc import Callable, Iterable
from time import time
from typing import Any

import trio

from sim_mcp.base.errors import Failure
from sim_mcp.core.actor import DaemonActor
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.feature import LeaseState
from sim_mcp.core.lease.observers import AppObserver
from sim_mcp.features.apps.model import logs
from sim_mcp.features.apps.model.printed import PrintedLines
from sim_mcp.features.apps.printing.capture import Printing
from sim_mcp.features.apps.simlog import read_log

PARSED_PER_SECOND = 256 * 2**10
"""In characters. What comes faster is only counted, and searched for last words."""
PROCESSES_KEPT = 32
LINES_IN_A_REPLY = 4
LINE_WIDTH = 200
LONGEST_PAUSE = 60


class AppLog(LeaseState):
    """What the follower has heard and no reply has yet carried. Its size is bounded."""

    def __init__(self) -> None:
        self.listening = trio.Event()
        """Set once the follower hears anything, or has failed."""
        self.trouble: str | None = None
        self.unparsed = 0
        self._by_pid: dict[int, logs.LoggedErrors] = {}
        self.printed = PrintedLines()
        """Where the lines of Dart's `print` go."""
        self._latest: logs.Entry | None = None
        """More of its lines may be on their way."""
        self._second = 0
        self._parsed = 0

    def for_pid(self, pid: int) -> logs.LoggedErrors:
        self._file_latest()
        errors = self._by_pid.pop(pid) if pid in self._by_pid else logs.LoggedErrors()
        self._by_pid[pid] = errors
        if len(self._by_pid) > PROCESSES_KEPT:
            del self._by_pid[next(iter(self._by_pid))]
        return errors

    def hear(self, lines: str) -> None:
        self.listening.set()
        if (second := int(trio.current_time())) != self._second:
            self._second, self._parsed = second, 0
        if self._parsed > PARSED_PER_SECOND:
            self.unparsed += lines.count("\n")
            self._file_latest()
            lines = logs.last_fatal_line(lines)
        self._parsed += len(lines)
        rest, entries = logs.entries(lines)
        if self._latest:
            self._latest.extend(rest)
        for entry in entries:
            if not (self._latest and self._latest.absorb(entry)):
                self._file_latest()
                if entry.printed is None or entry.is_an_error:
                    self._latest = entry
                elif entry.printed:
                    self.printed.add(time(), entry.process, entry.pid, [entry.printed])

    def _file_latest(self) -> None:
        if entry := self._latest:
            self._latest = None
            self.for_pid(entry.pid).add(entry)


class LogFollower(DaemonActor):
    def __init__(self, daemon: Daemon, udid: str, log: AppLog) -> None:
        self._runner = daemon.runner
        self._udid = udid
        self._log = log
        log.printed = Printing.of(daemon).lines(udid)
        self._pause = 0.5

    async def start(self) -> None:
        self._follow()

    def _follow(self) -> None:
        self.show("following errors and faults")
        self._began = trio.current_time()
        self.job("log stream", self._read, done=self._lost, failed=self._lost)

    async def _read(self) -> None:
        await read_log(self._runner, self._udid, ["stream"], logs.TROUBLE_IN_APPS, self._log.hear)

    def _lost(self, failure: Failure | None) -> None:
        self.show("waiting to try again")
        self._log.listening.set()
        self._log.trouble = str(failure or "`log stream` ended.")[:200]
        was_steady = trio.current_time() - self._began > LONGEST_PAUSE
        self._pause = 1 if was_steady else min(self._pause * 2, LONGEST_PAUSE)
        self.after(self._pause, self._follow)


class LogObserver(AppObserver):
    def __init__(self, log: AppLog, pids: Callable[[], Iterable[int]]) -> None:
        self._log = log
        self._pids = pids

    async def report(self) -> dict[str, Any]:
        log, lines = self._log, list[str]()
        left_out, log.unparsed = log.unparsed, 0
        for pid in self._pids():
            taken, rest = log.for_pid(pid).take(LINES_IN_A_REPLY - len(lines), LINE_WIDTH)
            lines += taken
            left_out += rest
        if left_out:
            lines.append(f"… {left_out:,} more; see sim_log_show")
        if log.trouble:
            lines.append(f"Some may be missing; see sim_log_show. {log.trouble}")
            log.trouble = None
        return {"log_errors": lines} if lines else {}
