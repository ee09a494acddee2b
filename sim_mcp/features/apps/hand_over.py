"""Stopping a lease's apps when a simulator changes hands.

A holder can start an app in ways that the daemon never sees, so the simulator is asked what runs.
That is done only when the session changes: one that comes back finds its app as it left it.
"""

from time import time

import trio

from sim_mcp.base.errors import Code, Failure
from sim_mcp.core import undo_log
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.model.records import Device, Lease
from sim_mcp.features.apps.model.bundles import is_apples
from sim_mcp.features.apps.model.links import SAFARI
from sim_mcp.features.apps.printing import capture
from sim_mcp.host.process_watch import HostProcess
from sim_mcp.kinds.simulator.simctl import Simctl

TERMINATE_SECONDS = 10
LATE_START_SECONDS = 30
"""An app that starts this soon after a lease's end may still be that lease's doing."""

_LAST_SESSION = undo_log.DeviceRecord("session", str)
"""Whose apps may be running. It changes only once the former session's have been stopped."""
CHANGED_HANDS = undo_log.DeviceRecord("changed hands", int)
"""When they last were, in Unix seconds."""


async def end_lease(daemon: Daemon, udid: str) -> None:
    """Stop the apps that carry one of the daemon's libraries, and erase what apps printed."""
    if daemon.state.devices[udid].running:
        for bundle_id in daemon.ledger.undo_log(udid).injected:
            await Simctl(daemon.runner).terminate(udid, bundle_id)
    undo_log.note(daemon, udid, injected=())
    capture.erase(daemon, udid)


async def stop_others(daemon: Daemon, lease: Lease) -> None:
    """Stop what ran during another session's lease. If that fails, so does the grant."""
    udid, session_id = lease.udid, lease.ticket.session_id
    device, launched = daemon.state.devices[udid], daemon.ledger.undo_log(udid).launched
    last = _LAST_SESSION.read(daemon, udid)
    former = {last} if last else {*device.custody.released_at, *launched.values()}
    if former - {session_id}:
        simctl = Simctl(daemon.runner)
        for pid, bundle_id in (await simctl.running_apps(udid)).items():
            process = HostProcess(pid)
            if bundle_id in launched or _may_be_a_holders(device, bundle_id, process):
                await _stop(simctl, udid, bundle_id, process)
        undo_log.note(daemon, udid, launched={})
        capture.erase(daemon, udid)
        CHANGED_HANDS.note(daemon, udid, int(time()))
    _LAST_SESSION.note(daemon, udid, session_id)


def _may_be_a_holders(device: Device, bundle_id: str, process: HostProcess) -> bool:
    # iOS keeps several of Apple's apps running by itself. Any app can open Safari.
    if is_apples(bundle_id) and bundle_id != SAFARI:
        return False
    released_at = max(device.custody.released_at.values(), default=float("inf"))
    is_the_persons = not device.custody.booted_here
    return not (is_the_persons and process.started_at > released_at + LATE_START_SECONDS)


async def _stop(simctl: Simctl, udid: str, bundle_id: str, process: HostProcess) -> None:
    try:
        with trio.move_on_after(TERMINATE_SECONDS):
            await simctl.terminate(udid, bundle_id)
    except Failure as failure:
        if failure.code == Code.NOT_BOOTED:
            raise
    # An app that is frozen, or that simctl failed on, is still a process of the Mac.
    process.kill()
    with trio.move_on_after(TERMINATE_SECONDS):
        while process.is_alive:
            await trio.sleep(0.02)
        return
    raise Failure(Code.TIMEOUT, f"{bundle_id}, from an earlier lease, could not be stopped.")
