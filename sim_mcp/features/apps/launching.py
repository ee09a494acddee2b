"""Launches and links as their tools answer them: with the screen, and with what the app did."""

from collections.abc import Awaitable, Callable
from time import time

from sim_mcp.base.actions import Action
from sim_mcp.base.errors import Failure
from sim_mcp.core.lease.context import LeaseContext
from sim_mcp.features.apps.control import AppControl
from sim_mcp.features.apps.phone_apps import PhoneApps
from sim_mcp.features.apps.simulator_apps import SimulatorApps
from sim_mcp.screen import arrival
from sim_mcp.screen.state import ScreenState, latest_screen
from sim_mcp.toolkit import Answer, Fields
from sim_mcp.toolkit.replies import present


def apps_of(lease: LeaseContext) -> AppControl:
    return PhoneApps(lease) if lease.record.kind == "device" else SimulatorApps(lease)


async def launch_and_show(
    lease: LeaseContext,
    action: Action,
    bundle_id: str,
    args: list[str] | None = None,
    env: dict[str, str] | None = None,
    *,
    restart: bool = True,
    observe: bool = True,
) -> Answer:
    """Do what `app_launch` does, inside an input operation of the lease."""

    # No blocker stops it: starting afresh is one way out of a breakpoint.
    async def launch() -> Fields:
        fields = await apps_of(lease).launch(bundle_id, args, env or {}, restart=restart)
        return {"bundle_id": bundle_id, **fields}

    return await _observed(lease, action, launch, observe)


async def open_and_show(
    lease: LeaseContext, action: Action, url: str, *, observe: bool = True
) -> Answer:
    """Do what `app_open_url` does, inside an input operation of the lease."""

    async def open_url() -> Fields:
        lease.observers.check()
        return {"url": url, **await apps_of(lease).open_url(url)}

    return await _observed(lease, action, open_url, observe)


async def _observed(
    lease: LeaseContext, action: Action, work: Callable[[], Awaitable[Fields]], observe: bool
) -> Answer:
    """Do what may start or kill an app, and add what came of it to the reply."""
    before = latest_screen(lease.live)
    try:
        fields = await work()
    except Failure as failure:
        raise failure.with_details(**await lease.observers.report()) from failure
    ScreenState.of(lease).jumped_at = time()
    if not (await apps_of(lease).settle() and observe):
        return Answer(fields | await lease.observers.report())
    if pid := fields.get("pid"):
        report = await arrival.show(lease, action, arrival.shown_by(pid), arrival.LAUNCH_SECONDS)
    else:
        report = await arrival.show(lease, action, arrival.other_than(before))
    fields = fields | report.fields | present(fields)
    return Answer(fields | await lease.observers.report(), report.text)
