"""The proxy's part when a lease starts, starts again, and ends."""

from contextlib import suppress

import trio
from msgspec.structs import asdict, replace

from sim_mcp.base.errors import Failure
from sim_mcp.core import undo_log
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.lease import news
from sim_mcp.core.lease.context import LeaseContext
from sim_mcp.features.apps.launch_hooks import LaunchHooks
from sim_mcp.features.apps.model.bundles import is_apples
from sim_mcp.features.proxy.actor import Check, ask_proxy
from sim_mcp.features.proxy.guard import InputGuard, LaunchGuard
from sim_mcp.features.proxy.model.rules import check_patterns
from sim_mcp.features.proxy.state import ID_BLOCK, NAME, SAVED, ProxyState, save
from sim_mcp.features.proxy.traffic import FlowLogs, Traffic
from sim_mcp.host.process_watch import HostProcess
from sim_mcp.kinds.simulator.simctl import Simctl

RESUME_SECONDS = 20


async def begin(lease: LeaseContext) -> None:
    """Guard the lease's apps, and bring back its proxy if it had one."""
    lease.observers.add(NAME, InputGuard(lease))
    LaunchHooks.of(lease)[NAME] = LaunchGuard(lease)
    former = SAVED.read(lease.daemon, lease.udid)
    if former and not ProxyState.of(lease).port:
        _restore(lease, former)
    if former:
        with trio.move_on_after(RESUME_SECONDS), suppress(Failure):
            await ask_proxy(lease, Check())


def _restore(lease: LeaseContext, former: ProxyState) -> None:
    state, traffic = ProxyState.of(lease), Traffic.of(lease)
    for name, value in asdict(former).items():
        setattr(state, name, value)
    try:
        check_patterns(former.setup.rules)
    except Failure:
        state.setup = replace(former.setup, rules=former.fallback)
    traffic.last_id = traffic.lost_up_to = former.ids_reserved
    state.ids_reserved += ID_BLOCK
    save(lease)
    lost = (
        f"The daemon restarted, and lost all the proxy's flows: any id up to {traffic.lost_up_to}. "
        "New ones have higher ids."
    )
    if state.setup.intercepting:
        meanwhile = "went to the real servers" if state.setup.scope == "host" else "failed"
        lost += f" Requests made meanwhile {meanwhile}. The rules were kept."
    news.tell(lease.daemon, lease.live, {"flows_lost": lost})


async def hand_over(daemon: Daemon, udid: str) -> None:
    """Forget the flows, and see that no app runs on with mocked answers or a dead proxy."""
    FlowLogs.of(daemon).pop(udid, None)
    if not (former := SAVED.read(daemon, udid)):
        return
    simctl, is_running = Simctl(daemon.runner), daemon.state.devices[udid].running
    # An app that has the library is no longer listed as such if its relaunch without it failed.
    unlisted = former.launched.keys() - daemon.ledger.undo_log(udid).injected
    stale = {app for app in unlisted if HostProcess(former.launched[app]).is_alive}
    if former.used_host_scope and is_running:
        stale |= {app for app in (await simctl.jobs(udid)).values() if not is_apples(app)}
    for app in sorted(stale) if is_running else ():
        await simctl.terminate(udid, app)
    for app in sorted(stale | former.launched.keys()) if former.has_mocked else ():
        advice = "app_launch with reset: true clears what it saved of them."
        undo_log.note_leftover(daemon, udid, f"gave {app} mocked answers. {advice}")
