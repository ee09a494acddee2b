"""Work on the apps of a leased simulator."""

from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import trio

from sim_mcp.base.errors import Failure
from sim_mcp.core import undo_log
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.lease.context import LeaseContext
from sim_mcp.features.apps.bundles import BUILD_FOR_SIMULATOR, read_bundle
from sim_mcp.features.apps.crash_watch import CrashObserver, Runs, is_apples, remember, restore
from sim_mcp.features.apps.log_follower import AppLog, LogFollower, LogObserver
from sim_mcp.features.apps.model.bundles import AppBundle
from sim_mcp.kinds.simulator.injections import Injections, merged_environment

INSTALL_SECONDS = 600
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
            live.kept(Runs).excuse(bundle_id)
            remember(daemon, live)


async def install(lease: LeaseContext, bundle: Path) -> AppBundle:
    build = await trio.to_thread.run_sync(read_bundle, bundle, abandon_on_cancel=True)
    if build.is_for_device:
        message = f"{bundle} was built for a real device ({build.platform}), not the simulator."
        raise Failure("device_build", f"{message} {BUILD_FOR_SIMULATOR}", outcome="refused")
    expect_exit(lease.daemon, lease.udid, build.bundle_id)
    await lease.daemon.simctl.install(lease.udid, str(bundle), INSTALL_SECONDS)
    lease.live.kept(Runs).installed.add(build.bundle_id)
    return build


async def uninstall(lease: LeaseContext, bundle_id: str) -> None:
    expect_exit(lease.daemon, lease.udid, bundle_id)
    await lease.daemon.simctl.uninstall(lease.udid, bundle_id)
    lease.live.kept(Runs).installed.discard(bundle_id)


async def terminate(lease: LeaseContext, bundle_id: str) -> bool:
    """Returns false if the app was not running."""
    expect_exit(lease.daemon, lease.udid, bundle_id)
    return await lease.daemon.simctl.terminate(lease.udid, bundle_id)


async def launch(
    lease: LeaseContext,
    bundle_id: str,
    args: Sequence[str] = (),
    env: Mapping[str, str] | None = None,
    *,
    suspended: bool = False,
) -> int | None:
    """Start the app afresh, and return its pid. `suspended` leaves it waiting for a debugger."""
    daemon, udid = lease.daemon, lease.udid
    injections = list(daemon.kept(Injections).applying_to(udid, bundle_id).values())
    before = daemon.ledger.undo_log(udid)
    injected = [app for app in before.injected if app != bundle_id]
    await undo_log.record(
        daemon,
        udid,
        launched=before.launched | {bundle_id: lease.record.ticket.session_id},
        injected=(*injected, bundle_id) if injections else tuple(injected),
    )
    environment = merged_environment(dict(env or {}), injections)
    await _watch(lease)
    expect_exit(daemon, udid, bundle_id)
    pid = await daemon.simctl.launch(udid, bundle_id, args, environment, suspended=suspended)
    runs = lease.live.kept(Runs)
    runs.installed.add(bundle_id)
    runs.launched_with[bundle_id] = (args, env or {})
    if pid:
        runs.add(bundle_id, pid)
        remember(daemon, lease.live)
    return pid


async def relaunch(lease: LeaseContext, bundle_id: str) -> None:
    """Launch the app as the lease last did, if it has."""
    args, env = lease.live.kept(Runs).launched_with.get(bundle_id, ((), {}))
    await launch(lease, bundle_id, args, env)


async def open_url(lease: LeaseContext, url: str) -> None:
    """A link may start an app, which is then watched like any other."""
    runs = lease.live.kept(Runs)
    await _watch(lease)
    # Listing is slow, and most links go to an app that is under watch already.
    all_running = runs.installed and runs.installed <= {run.bundle_id for run in runs.alive}
    before = None if all_running else await _jobs(lease)
    await lease.daemon.simctl.open_url(lease.udid, url)
    if before is not None:
        for pid, label in (await _jobs(lease) or {}).items():
            if label in runs.installed or not (pid in before or is_apples(label)):
                runs.add(label, pid)
        remember(lease.daemon, lease.live)


async def notice(lease: LeaseContext, pid: int) -> None:
    """Watch the process that has the screen, however it was started, unless it is Apple's."""
    runs = lease.live.kept(Runs)
    _add_observers(lease)
    if (
        not (pid in runs.passed_over or runs.for_pid(pid))
        and (jobs := await _jobs(lease)) is not None
    ):
        if pid in jobs and not is_apples(jobs[pid]):
            runs.add(jobs[pid], pid)
            remember(lease.daemon, lease.live)
        else:
            runs.passed_over.add(pid)
    # From the home screen, the next tap may start an app that the lease installed.
    if runs.all or runs.installed:
        await _watch(lease)


def resume(lease: LeaseContext) -> None:
    """Go on watching after a restart of the daemon, or of the lease's actor."""
    if restore(lease.daemon, lease.live):
        _follow(lease)


async def settle(lease: LeaseContext) -> None:
    """Give the app that started last the time to die of what was just done to it.

    A launch keeps the processor busy, so this ends when the app falls quiet.
    """
    if not (alive := lease.live.kept(Runs).alive):
        return
    process = alive[-1].process
    used: deque[float] = deque(maxlen=round(QUIET_SECONDS / _GLANCE_SECONDS) + 1)
    with trio.move_on_after(SETTLE_SECONDS):
        while process.is_alive:
            used.append(process.cpu_seconds)
            if len(used) == used.maxlen and used[-1] - used[0] < QUIET_SECONDS * QUIET_LOAD:
                return
            await trio.sleep(_GLANCE_SECONDS)


async def _jobs(lease: LeaseContext) -> dict[int, str] | None:
    """None if they cannot be listed now, which is no reason for an action to fail."""
    with suppress(Failure), trio.move_on_after(FOLLOWER_SECONDS * 2):
        return await lease.daemon.simctl.jobs(lease.udid)
    return None


def _add_observers(lease: LeaseContext) -> None:
    runs, log = lease.live.kept(Runs), lease.live.kept(AppLog)
    lease.observers.add("crashes", CrashObserver(lease))
    lease.observers.add("logs", LogObserver(log, runs.newest_pids))


def _follow(lease: LeaseContext) -> None:
    _add_observers(lease)
    log = lease.live.kept(AppLog)
    lease.helpers.ensure("logs", lambda: LogFollower(lease.daemon, lease.udid, log))


async def _watch(lease: LeaseContext) -> None:
    _follow(lease)
    listening = lease.live.kept(AppLog).listening
    with trio.move_on_after(FOLLOWER_SECONDS):
        await listening.wait()
    # A follower that says nothing is waited for only once.
    listening.set()
