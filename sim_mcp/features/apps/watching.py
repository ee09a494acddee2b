"""Keeping a leased simulator's apps under watch, for their crashes and logged errors."""

from collections import deque
from contextlib import suppress

import trio

from sim_mcp.base.errors import Failure
from sim_mcp.core import undo_log
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.lease import news
from sim_mcp.core.lease.context import LeaseContext
from sim_mcp.core.lease.live import LiveLease
from sim_mcp.core.lease.observers import AppObserver
from sim_mcp.features.apps.crash_watch import CrashObserver, Runs, remember, restore
from sim_mcp.features.apps.installing import receipts
from sim_mcp.features.apps.log_follower import AppLog, LogFollower, LogObserver
from sim_mcp.features.apps.model.bundles import is_apples
from sim_mcp.features.apps.printing.capture import PrintObserver
from sim_mcp.kinds.simulator.simctl import Simctl
from sim_mcp.toolkit.replies import Fields, present

FOLLOWER_SECONDS = 3
"""How long the first launch waits for the log follower to listen."""
SETTLE_SECONDS = 3
QUIET_SECONDS = 0.3
QUIET_LOAD = 0.05
APPS_IN_A_RECAP = 5
_GLANCE_SECONDS = 0.05


def expect_exit(daemon: Daemon, udid: str, bundle_id: str | None = None) -> None:
    """Call this just before ending an app, or all of them, so that no reply makes news of it."""
    for live in daemon.live_leases.values():
        if live.record.udid == udid:
            Runs.of(live).excuse(bundle_id)
            remember(daemon, live)


async def notice(lease: LeaseContext, pid: int) -> None:
    """Watch the app that has the screen, however it was started, unless it is Apple's."""
    runs = Runs.of(lease)
    runs.front = pid
    _add_observers(lease)
    if pid not in runs.labels and (apps := await running_apps(lease)) is not None:
        runs.labels[pid] = apps.get(pid)
        if bundle_id := apps.get(pid):
            await adopt(lease, bundle_id, pid)
    # From the home screen, the next tap may start an app that the lease installed.
    if runs.all or runs.installed:
        await watch(lease)


async def adopt(lease: LeaseContext, bundle_id: str, pid: int) -> None:
    """Count an app that the daemon did not launch as the lease's."""
    daemon, runs = lease.daemon, Runs.of(lease)
    launched = daemon.ledger.undo_log(lease.udid).launched
    undo_log.note(
        daemon, lease.udid, launched=launched | {bundle_id: lease.record.ticket.session_id}
    )
    runs.labels[pid] = bundle_id
    if bundle_id in runs.installed or not is_apples(bundle_id):
        runs.add(bundle_id, pid)
        remember(daemon, lease.live)
        try:
            await _vet(lease, pid)
        except Failure as failure:
            if failure.code == receipts.BUILD_REPLACED:
                news.tell(daemon, lease.live, {failure.code: str(failure)})


class _BuildObserver(AppObserver):
    """An observer that keeps input from a replaced build, which its icon can still start."""

    def __init__(self, lease: LeaseContext) -> None:
        self._lease = lease

    async def check_input(self, pid: int | None) -> None:
        await _vet(self._lease, pid or Runs.of(self._lease).front)


async def _vet(lease: LeaseContext, pid: int | None) -> None:
    for run in Runs.of(lease).all:
        if run.pid == pid and not run.is_vetted and run.process.is_alive:
            if run.bundle_id in receipts.own_receipts(lease):
                await receipts.build_to_launch(lease, run.bundle_id)
            run.is_vetted = True
            return


def recap(daemon: Daemon, live: LiveLease) -> Fields:
    """The apps that the lease has installed or run, the latest last."""
    runs = Runs.of(live)
    pids: dict[str, int | None] = dict.fromkeys(sorted(runs.installed))
    for run in runs.all:
        pids.pop(run.bundle_id, None)
        pids[run.bundle_id] = run.pid if run.process.is_alive else None
    rows = [
        present({"bundle_id": app, "pid": pid, "build": receipts.last_known(daemon, live, app)})
        for app, pid in pids.items()
    ]
    return {"apps": rows[-APPS_IN_A_RECAP:]} if rows else {}


async def resume(lease: LeaseContext) -> None:
    """Go on watching after a restart of the daemon, or of the lease's actor."""
    if restore(lease.daemon, lease.live):
        _follow(lease)


async def settle(lease: LeaseContext) -> None:
    """Give the app that started last the time to die of what was just done to it.

    A launch keeps the processor busy, so this ends when the app falls quiet.
    """
    if not (alive := Runs.of(lease).alive):
        return
    process = alive[-1].process
    used: deque[float] = deque(maxlen=round(QUIET_SECONDS / _GLANCE_SECONDS) + 1)
    with trio.move_on_after(SETTLE_SECONDS):
        while process.is_alive:
            used.append(process.cpu_seconds)
            if len(used) == used.maxlen and used[-1] - used[0] < QUIET_SECONDS * QUIET_LOAD:
                return
            await trio.sleep(_GLANCE_SECONDS)


async def running_apps(lease: LeaseContext) -> dict[int, str] | None:
    """What runs, by pid, or None if that cannot be listed now. No action fails for it."""
    with suppress(Failure), trio.move_on_after(FOLLOWER_SECONDS * 2):
        return await Simctl(lease.daemon.runner).running_apps(lease.udid)
    return None


def _add_observers(lease: LeaseContext) -> None:
    runs, log = Runs.of(lease), AppLog.of(lease)
    lease.observers.add("crashes", CrashObserver(lease.daemon, lease.live))
    lease.observers.add("build", _BuildObserver(lease))
    lease.observers.add("logs", LogObserver(log, runs.newest_pids))
    lease.observers.add("prints", PrintObserver(lease.daemon, lease.udid))


def _follow(lease: LeaseContext) -> None:
    _add_observers(lease)
    log = AppLog.of(lease)
    lease.helpers.ensure("logs", lambda: LogFollower(lease.daemon, lease.udid, log))


async def watch(lease: LeaseContext) -> None:
    """Start following the log, so that nothing of the next launch is missed."""
    _follow(lease)
    listening = AppLog.of(lease).listening
    with trio.move_on_after(FOLLOWER_SECONDS):
        await listening.wait()
    # A follower that says nothing is waited for only once.
    listening.set()
