"""What a lease's proxy can and cannot see. Its silence must never pass for the app's."""

from contextlib import suppress
from typing import TypeVar

import trio

from actors import Request
from sim_mcp.base.errors import Failure
from sim_mcp.core.actor import ask
from sim_mcp.core.lease.context import LeaseContext
from sim_mcp.features.proxy import actor as proxy
from sim_mcp.features.proxy.actor import ProxyState
from sim_mcp.features.proxy.model.rules import Scope
from sim_mcp.features.proxy.traffic import Traffic
from sim_mcp.kinds.simulator.simctl import Simctl
from sim_mcp.toolkit import Fields

T = TypeVar("T")

LISTING_SECONDS = 10
CANNOT_SEE: dict[Scope, str] = {
    "app": (
        "Apps not started by app_launch, extensions, web views, and stacks other than URLSession "
        '(Flutter, gRPC, sockets). Perhaps localhost. Scope "host" covers more.'
    ),
    "host": (
        "Stacks that ignore the system proxy (Flutter, gRPC, sockets), connections opened before "
        "the start, and *.local. Perhaps localhost."
    ),
}


def not_running() -> Failure:
    message = "This lease's proxy is not running, so no request is seen. Call net_proxy_start."
    return Failure("no_proxy", message, outcome="refused")


async def ask_proxy(lease: LeaseContext, request: Request[T]) -> T:
    if not (helper := lease.helpers.find(proxy.NAME)):
        raise not_running()
    return await ask(helper, request)


async def running_apps(lease: LeaseContext) -> dict[int, str] | None:
    """The running apps, without Apple's unless a lease launched them. None if unknown."""
    launched = lease.daemon.ledger.undo_log(lease.udid).launched
    with suppress(Failure), trio.move_on_after(LISTING_SECONDS):
        jobs = await Simctl(lease.daemon.runner).jobs(lease.udid)
        return {
            pid: app
            for pid, app in jobs.items()
            if app in launched or not app.startswith("com.apple.")
        }
    return None


async def describe(lease: LeaseContext) -> Fields:
    """Every known reason why a request might be missing."""
    state = ProxyState.of(lease)
    refused = Traffic.of(lease).refused_hosts
    fields: Fields = {"scope": state.setup.scope}
    notes = [state.problem] if state.problem else []
    if state.flows_lost:
        notes.append("Flows from before the daemon's restart were not kept.")
    if not state.setup.intercepting:
        notes.append("The proxy is stopped. Call net_proxy_start.")
    elif state.setup.scope == "app":
        apps = await running_apps(lease) or {}
        missed = sorted(app for pid, app in apps.items() if pid not in state.attached)
        fields["library_announced"] = bool(state.attached)
        fields["attached"] = sorted(app for pid, app in apps.items() if pid in state.attached)
        if missed:
            fields["relaunch"] = missed
            notes.append(
                f"{', '.join(missed)} runs without the proxy's library, so its requests are not "
                'seen. Relaunch it with app_launch; if that does not help, use scope "host".'
            )
        elif not fields["attached"]:
            notes.append("No running app has the proxy's library. Start one with app_launch.")
    if refused:
        notes.append("An app refused the proxy's certificate, as it does if it pins its own.")
    fields |= {"tls_refused": refused, "cannot_see": CANNOT_SEE[state.setup.scope]}
    return fields | {"note": " ".join(notes) or None}
