"""Keeping a leased simulator's apps under watch, for their crashes and logged errors."""

from collections import deque
from contextlib import suppress

import trio

from sim_mcp.base.errors import Failure
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.lease.context import LeaseContext
from sim_mcp.features.apps.crash_watch import CrashObserver, Runs, remember, restore
from sim_mcp.features.apps.log_follower import AppLog, LogFollower, LogObserver
from sim_mcp.features.apps.model.bundles import is_apples
from sim_mcp.kinds.simulator.simctl import Simctl

FOLLOWER_SECONDS = 3
"""How long the first launch waits for the log follower to listen."""
SETTLE_SECONDS = 3
QUIET_SECONDS = 0.3
QUIET_LOAD = 0.05
_GLANCE_SECONDS = 0.05


def expect_exit(daemon: Daemon, udid: str, bundle_id: str | None = None) -> None:
    """Call this just before ending an app, or all of them, so that no reply makes news of it."""
    for live in daemon.live_leases.values():
        if live.record.udid == udid:
            Runs.of(live).excuse(bundle_id)
            remember(daemon, live)


async def notice(lease: LeaseContext, pid: int) -> None:
    """Watch the process that has the screen, however it was started, unless it is Apple's."""
    runs = Runs.of(lease)
    _add_observers(lease)
    if (
        not (pid in runs.passed_over or runs.for_pid(pid))
        and (jobs := await jobs_of(lease)) is not None
    ):
        if pid in jobs and not is_apples(jobs[pid]):
            runs.add(jobs[pid], pid)
            remember(lease.daemon, lease.live)
        else:
            runs.passed_over.add(pid)
    # From the home screen, the next tap may start an app that the lease installed.
    if runs.all or runs.installed:
        await watch(lease)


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


async def jobs_of(lease: LeaseContext) -> dict[int, str] | None:
    """What runs, by pid, or None if that cannot be listed now. No action fails for it."""
    with suppress(Failure), trio.move_on_after(FOLLOWER_SECONDS * 2):
        return await Simctl(lease.daemon.runner).jobs(lease.udid)
    return None


def _add_observers(lease: LeaseContext) -> None:
    runs, log = Runs.of(lease), AppLog.of(lease)
    lease.observers.add("crashes", CrashObserver(lease))
    lease.observers.add("logs", LogObserver(log, runs.newest_pids))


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
