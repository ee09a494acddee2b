"""What a lease's proxy can and cannot see. Its silence must never pass for the app's."""

from contextlib import suppress

import trio

from sim_mcp.base.errors import Failure
from sim_mcp.core.lease.context import LeaseContext
from sim_mcp.features.apps.model.bundles import is_apples
from sim_mcp.features.proxy.model.rules import Scope
from sim_mcp.features.proxy.state import ProxyState
from sim_mcp.features.proxy.traffic import Traffic
from sim_mcp.kinds.simulator.simctl import Simctl
from sim_mcp.toolkit import Fields

LISTING_SECONDS = 10
CANNOT_SEE: dict[Scope, str] = {
    "app": (
        "Apps not started by app_launch, extensions, web views, and stacks other than URLSession "
        '(Flutter, gRPC, sockets). Scope "host" covers more.'
    ),
    "host": (
        "Stacks that ignore the system proxy (Flutter, gRPC, sockets), connections opened before "
        "the start, and *.local. Perhaps localhost."
    ),
}


async def running_apps(lease: LeaseContext) -> dict[int, str] | None:
    """The running apps, without Apple's unless a lease launched them. None if unknown."""
    launched = lease.daemon.ledger.undo_log(lease.udid).launched
    with suppress(Failure), trio.move_on_after(LISTING_SECONDS):
        jobs = await Simctl(lease.daemon.runner).jobs(lease.udid)
        return {pid: app for pid, app in jobs.items() if app in launched or not is_apples(app)}
    return None


async def describe(lease: LeaseContext) -> Fields:
    """Every known reason why a request might be missing."""
    state, traffic = ProxyState.of(lease), Traffic.of(lease)
    fields: Fields = {"scope": state.setup.scope}
    notes = [state.problem] if state.problem else []
    if traffic.lost_up_to:
        notes.append("Flows from before the daemon's restart were not kept.")
    apps = (state.setup.intercepting and await running_apps(lease)) or {}
    if missed := sorted(app for pid, app in apps.items() if not state.covers(pid)):
        fields["relaunch"] = missed
        notes.append(f"{', '.join(missed)} is not behind the proxy. Relaunch it with app_launch.")
    if not state.setup.intercepting:
        notes.append("The proxy is stopped. Call net_proxy_start.")
    elif state.setup.scope == "app":
        fields["library_announced"] = bool(state.attached)
        fields["attached"] = sorted(app for pid, app in apps.items() if pid in state.attached)
        if not apps:
            notes.append("No running app has the proxy's library. Start one with app_launch.")
    if refused := traffic.refused_hosts:
        notes.append("An app refused the proxy's certificate, as it does if it pins its own.")
    if abandoned := traffic.abandoned_hosts:
        notes.append("An app closed every handshake for tls_closed: it cancelled, or it pins.")
    fields |= {"tls_refused": refused, "tls_closed": abandoned or None}
    return fields | {"cannot_see": CANNOT_SEE[state.setup.scope], "note": " ".join(notes) or None}
