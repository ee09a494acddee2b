"""Noticing that a lease's app has died, and finding out why.

The process tells at once that the app is gone. Only a report proves a crash, and macOS writes that
some seconds later. Each is told once: the exit if its report is slow, and the report when it comes.
"""

from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import trio
from msgspec import Struct

from sim_mcp.core.daemon import Daemon
from sim_mcp.core.feature import LeaseState
from sim_mcp.core.lease import news
from sim_mcp.core.lease.live import LiveLease
from sim_mcp.core.lease.observers import AppObserver
from sim_mcp.core.undo_log import HelperRecord
from sim_mcp.features.apps.crash_folder import CrashFile, Entry, find_crashes, last_change
from sim_mcp.features.apps.log_follower import AppLog
from sim_mcp.features.apps.model.bundles import is_apples
from sim_mcp.features.apps.model.crashes import Report, shortened, stack_lines
from sim_mcp.host.process_watch import HostProcess

REPORT_SECONDS = 4
"""How long a reply waits for the report of an app that has just died."""
EXCUSE_SECONDS = 10
"""An app that is seen running this long after it was meant to end has not been ended."""
RUNS_KEPT = 100
RUNS_WITH_LOGS = 8
NAME = "crashes"

Arguments = tuple[Sequence[str], Mapping[str, str]]
"""A launch's `args` and `env`."""


@dataclass
class Run:
    """One life of one app."""

    bundle_id: str
    pid: int
    process: HostProcess
    excused_at: float | None = None
    is_over: bool = False
    """Its end has been dealt with."""
    unexplained: bool = False
    """It ended, nobody meant it to, and no report has come."""
    last_words: str | None = None
    is_vetted: bool = False
    """It is known not to be a build that replaced the session's own."""

    @property
    def has_just_died(self) -> bool:
        return not self.is_over and not self.process.is_alive


@dataclass
class Runs(LeaseState):
    """The apps that one lease has installed and run, and the crashes that it was told of."""

    all: deque[Run] = field(default_factory=lambda: deque(maxlen=RUNS_KEPT))
    installed: set[str] = field(default_factory=set)
    bundle_folders: list[str] = field(default_factory=list)
    """Where the installed bundles came from, newest first. Their dSYMs may lie there."""
    launched_with: dict[str, Arguments | None] = field(default_factory=dict)
    """Those of each app's last launch. They are not stored, so after a restart they are None."""
    launches: int = 0
    """Goes up with each launch, and whenever an app is found to have started again."""
    labels: dict[int, str | None] = field(default_factory=dict)
    """The bundle id of each process that has had the screen. None for the home screen's."""
    front: int | None = None
    """The process that showed the last reading."""
    folder_changed: int = 0
    """When the folder of reports had last changed, as of the last look."""
    looked_at: set[Entry] = field(default_factory=set)
    untold: list[CrashFile] = field(default_factory=list)
    told: dict[str, float] = field(default_factory=dict)
    """The latest reports that the holder has seen, by name, with the time of each crash."""
    told_until: float = 0
    """Crashes up to this time count as seen, as their names are no longer kept."""

    @property
    def alive(self) -> list[Run]:
        return [run for run in self.all if not run.is_over and run.process.is_alive]

    def newest_pids(self) -> list[int]:
        return [run.pid for run in reversed(self.all)][:RUNS_WITH_LOGS]

    def add(self, bundle_id: str, pid: int) -> None:
        if not any(run.pid == pid for run in self.alive):
            self.launches += any(run.bundle_id == bundle_id for run in self.all)
            self.all.append(Run(bundle_id, pid, HostProcess(pid)))
        self.labels[pid] = bundle_id

    def for_pid(self, pid: int) -> Run | None:
        return next((run for run in reversed(self.all) if run.pid == pid), None)

    def excuse(self, bundle_id: str | None) -> None:
        # One that is dead already died of something else.
        for run in self.alive:
            if bundle_id in (None, run.bundle_id):
                run.excused_at = trio.current_time()

    def is_news(self, crash: CrashFile) -> bool:
        """The simulator's own services crash now and then. Those are left to app_crashes."""
        report = crash.report
        if crash.path.name in self.told or crash.time <= self.told_until:
            return False
        is_an_apps = report.bundle_id and not is_apples(report.bundle_id)
        return bool(is_an_apps or self.for_pid(report.pid))

    def reason_for(self, report: Report, log: AppLog) -> str | None:
        """Why it crashed, for which the log is the better source."""
        if not (run := self.for_pid(report.pid)) or run.process.is_alive:
            return report.reason
        run.last_words = run.last_words or log.for_pid(run.pid).last_words
        # No runtime announces a bad access, so any such words were about something else.
        if report.exception.startswith("EXC_BAD_ACCESS"):
            return report.reason
        return run.last_words or report.reason

    def count_as_told(self, crash: CrashFile) -> None:
        """Call this only for what goes to `note_news` or `news.tell` with no await between."""
        self.told[crash.path.name] = crash.time
        if len(self.told) > RUNS_KEPT:
            self.told_until = self.told.pop(min(self.told, key=self.told.__getitem__))
        if (run := self.for_pid(crash.report.pid)) and not run.process.is_alive:
            run.is_over, run.unexplained = True, False


class _Watched(Struct, frozen=True):
    pids: dict[str, int]
    told: float
    bundle_folders: list[str] = []
    reports: dict[str, float] = {}
    installed: set[str] = set()
    unexplained: dict[int, str] = {}
    had_arguments: list[str] = []


_SAVED = HelperRecord(NAME, _Watched)


def remember(daemon: Daemon, live: LiveLease) -> None:
    """Write down what the next daemon needs to miss no death, and to tell none twice."""
    runs = Runs.of(live)
    if runs.all or runs.told or runs.installed:
        pids = {r.bundle_id: r.pid for r in runs.all if not r.is_over and r.excused_at is None}
        unexplained = {run.pid: run.bundle_id for run in runs.all if run.unexplained}
        had_arguments = [
            app for app, given in runs.launched_with.items() if not given or any(given)
        ]
        watched = _Watched(
            pids,
            runs.told_until,
            runs.bundle_folders,
            runs.told,
            runs.installed,
            unexplained,
            had_arguments,
        )
        _SAVED.note(daemon, live.record.udid, watched)


def restore(daemon: Daemon, live: LiveLease) -> bool:
    """Take over what an earlier daemon wrote down, and return whether it was watching."""
    runs, saved = Runs.of(live), _SAVED.read(daemon, live.record.udid)
    if saved and not runs.all:
        runs.told, runs.told_until = saved.reports, saved.told
        runs.bundle_folders, runs.installed = saved.bundle_folders, saved.installed
        runs.launched_with = dict.fromkeys(saved.had_arguments) | runs.launched_with
        for pid, bundle_id in saved.unexplained.items():
            runs.all.append(Run(bundle_id, pid, HostProcess(pid), is_over=True, unexplained=True))
        for bundle_id, pid in saved.pids.items():
            runs.add(bundle_id, pid)
    return bool(saved)


async def gather_news(daemon: Daemon, live: LiveLease) -> None:
    """Tell of a death or a report that came between actions. Mostly this costs one `stat`."""
    runs = Runs.of(live)
    if not (runs.all or runs.installed or runs.labels):
        return
    is_due = any(run.has_just_died or run.unexplained for run in runs.all)
    if is_due or runs.untold or last_change(daemon.environment) != runs.folder_changed:
        found = await CrashObserver(daemon, live).collect(patience=0)
        news.tell(daemon, live, news.without_secrets(live, found))


class CrashObserver(AppObserver):
    """The observer that gives replies their `crash` and `app_exited`."""

    def __init__(self, daemon: Daemon, live: LiveLease) -> None:
        self._daemon = daemon
        self._live = live
        self._runs = Runs.of(live)
        self._log = AppLog.of(live)

    def blocker(self) -> None:
        # A dead app blocks nothing, as the home screen can be driven. This is asked before each
        # action, which is the time to forget excuses that were not used.
        for run in self._runs.alive:
            if run.excused_at and trio.current_time() - run.excused_at > EXCUSE_SECONDS:
                run.excused_at = None

    async def wait_until_blocked(self) -> None:
        while not any(run.has_just_died and run.excused_at is None for run in self._runs.all):
            await trio.sleep(0.1)

    async def report(self) -> dict[str, Any]:
        return await self.collect(REPORT_SECONDS)

    async def collect(self, patience: float) -> dict[str, Any]:
        """What is new, after waiting this long for the report of an app that has just died."""
        runs = self._runs
        dead = [run for run in runs.all if run.has_just_died]
        await self._look()
        with trio.move_on_after(patience):
            while any(self._awaits_report(run) for run in dead):
                await trio.sleep(0.1)
                await self._look()
        # Nothing is marked as told before this point, so that a cancelled call loses nothing.
        fields: dict[str, Any] = {}
        fresh = [crash for crash in runs.untold if runs.is_news(crash)]
        runs.untold = []
        if briefs := [self._brief(crash) for crash in sorted(fresh, key=lambda each: each.time)]:
            others = {"others": f"{len(briefs) - 1} more in app_crashes"} if briefs[1:] else {}
            fields["crash"] = briefs[-1] | others
        for run in dead:
            if not run.is_over and run.excused_at is None:
                if earlier := fields.get("app_exited"):
                    fields.setdefault("earlier_app_exited", []).append(earlier)
                fields["app_exited"] = self._exit(run)
            run.is_over = True
        remember(self._daemon, self._live)
        return fields

    def _awaits_report(self, run: Run) -> bool:
        is_reported = any(crash.report.pid == run.pid for crash in self._runs.untold)
        return run.excused_at is None and not (is_reported or run.is_over)

    async def _look(self) -> None:
        runs, record, environment = self._runs, self._live.record, self._daemon.environment
        changed = last_change(environment)
        found = await trio.to_thread.run_sync(
            find_crashes, environment, record.udid, record.granted_at, frozenset(runs.looked_at)
        )
        runs.folder_changed = changed
        runs.looked_at |= found.looked_at
        known = {crash.path.name for crash in runs.untold}
        runs.untold += [c for c in found.crashes if c.path.name not in known and runs.is_news(c)]

    def _brief(self, crash: CrashFile) -> dict[str, Any]:
        report, run = crash.report, self._runs.for_pid(crash.report.pid)
        brief: dict[str, Any] = {"app": report.bundle_id or report.process, "pid": report.pid}
        if run and run.unexplained:
            brief["note"] = "This explains the exit told earlier. It is not a new crash."
        elif any(other.bundle_id == report.bundle_id for other in self._runs.alive):
            brief["note"] = "This was an earlier run. The app is running now."
        brief["exception"] = report.exception
        self._runs.count_as_told(crash)
        if reason := self._runs.reason_for(report, self._log):
            brief["reason"] = shortened(reason, 240)
        brief["frames"] = stack_lines(report.telling_frames, limit=5, width=120)
        # Taking them here, fewer and shorter, keeps the whole reply small.
        errors, _ = self._log.for_pid(report.pid).take(limit=2, width=120)
        return brief | ({"last_errors": errors} if errors else {})

    def _exit(self, run: Run) -> dict[str, Any]:
        run.unexplained, run.last_words = True, self._log.for_pid(run.pid).last_words
        words = {"last_words": shortened(run.last_words, 400)} if run.last_words else {}
        note = "It ended, and there is no crash report so far. app_crashes shows one if it comes."
        return {"app": run.bundle_id, "pid": run.pid, **words, "note": note}
