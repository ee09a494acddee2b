"""Stopping a lease's apps when a simulator changes hands."""

from sim_mcp.base.errors import Code, Failure
from sim_mcp.core import undo_log
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.model.records import Lease
from sim_mcp.kinds.simulator.simctl import Simctl


async def stop_injected(daemon: Daemon, udid: str) -> None:
    """Stop the apps that carry one of the daemon's libraries."""
    if daemon.state.devices[udid].running:
        for bundle_id in daemon.ledger.undo_log(udid).injected:
            await Simctl(daemon.runner).terminate(udid, bundle_id)
    undo_log.note(daemon, udid, injected=())


async def stop_others(daemon: Daemon, lease: Lease) -> list[str]:
    """Stop the apps that other sessions launched, and return a warning for each that stays."""
    launched, warnings = daemon.ledger.undo_log(lease.udid).launched, []
    own = {app: session for app, session in launched.items() if session == lease.ticket.session_id}
    for bundle_id in [app for app in launched if app not in own]:
        try:
            await Simctl(daemon.runner).terminate(lease.udid, bundle_id)
        except Failure as failure:
            if failure.code == Code.NOT_BOOTED:
                raise
            warnings.append(f"{bundle_id}, from an earlier lease, may be running. {failure}")
    undo_log.note(daemon, lease.udid, launched=own)
    return warnings
