"""Looking at the pool, and switching its simulators by UDID."""

from collections import defaultdict
from contextlib import suppress
from typing import Annotated, Literal

import trio
from msgspec import field

from sim_mcp.base.errors import Failure
from sim_mcp.base.version import version_info
from sim_mcp.core import pool_client
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.model.explain import device_status
from sim_mcp.core.model.matching import newest_first
from sim_mcp.core.model.records import Device, SlimOrder
from sim_mcp.core.model.refusals import find_device
from sim_mcp.daemon.tools import views
from sim_mcp.kinds.simulator.programs import SIMSLIM
from sim_mcp.kinds.simulator.slimming import Categories, split_categories
from sim_mcp.toolkit import Arguments, Effect, Fields, MaxChars, Name, Toolset, doc, fit_rows
from sim_mcp.toolkit.replies import MAX_CHARS, present
from sim_mcp.toolkit.router import router_of

toolset = Toolset("pool")

Force = Annotated[bool, doc("Though another holds it")]


class PoolStatus(Arguments):
    """List the simulators and other targets, who holds each, and the length of the queue."""

    max_chars: MaxChars = MAX_CHARS


@toolset.tool(Effect.READS, core=True)
async def pool_status(daemon: Daemon, args: PoolStatus) -> Fields:
    await _refresh_with_phones(daemon)
    state = daemon.state
    devices = sorted(
        state.devices.values(),
        key=lambda device: (not device.running, newest_first(device.identity)),
    )
    simulators = [device for device in devices if device.is_simulator]
    others = [present(views.device_row(daemon, d)) for d in devices if not d.is_simulator]
    rows = (views.device_row(daemon, device) for device in simulators)
    return {
        "server": version_info(),
        "virtual": daemon.virtual or None,
        "warnings": daemon.notices or None,
        "counts": {
            "total": len(simulators),
            "booted": state.booted,
            "leased": sum(bool(device.holder) for device in simulators),
            "free": sum(device_status(state, device) == "free" for device in simulators),
        },
        "max_sims": state.rules.max_booted or None,
        "queue": {"waiting": len(state.tickets)},
        **fit_rows("simulators", rows, len(simulators), args.max_chars),
        "others": others or None,
        "fleet": _fleet(daemon, args.max_chars),
    }


def _fleet(daemon: Daemon, max_chars: int) -> Fields | None:
    if not (router := router_of(daemon)):
        return None
    machines = (fleet := router.overview())["machines"]
    return present(fleet | fit_rows("machines", machines, len(machines), max_chars))


async def _refresh_with_phones(daemon: Daemon) -> None:
    """A Mac that has no phone is asked once. After that, its sweeps notice one."""
    deadline = trio.current_time() + pool_client.REFRESH_SECONDS
    await pool_client.refresh(daemon)
    kinds = {device.identity.kind for device in daemon.state.devices.values()}
    if "device" in kinds or "device" not in daemon.state.surveyed:
        with trio.move_on_at(deadline), suppress(Failure):
            await pool_client.refresh(daemon, "device")


class SessionsList(Arguments):
    """List each session with its leases and tickets."""

    max_chars: MaxChars = MAX_CHARS


@toolset.tool(Effect.READS)
async def sessions_list(daemon: Daemon, args: SessionsList) -> Fields:
    state = daemon.state
    by_session = defaultdict(list)
    for ticket in state.requests():
        by_session[ticket.session_id].append(ticket)
    borrowed = views.borrowed_rows(state)
    positions = {ticket_id: number for number, ticket_id in enumerate(state.tickets, 1)}
    rows = (
        {
            "session_id": session_id,
            "clients": sorted({ticket.client for ticket in tickets}),
            "leases": [
                views.lease_row(daemon, state.leases[ticket.lease_id])
                for ticket in tickets
                if ticket.lease_id in state.leases
            ]
            + [row for row in borrowed if row["session_id"] == session_id],
            "tickets": [
                present(
                    {"handle": ticket.handle, "position": positions[ticket.id], "task": ticket.task}
                )
                for ticket in tickets
                if ticket.id in positions
            ],
        }
        for session_id, tickets in by_session.items()
    )
    return fit_rows("sessions", rows, len(by_session), args.max_chars)


class SimBoot(Arguments):
    """Boot a simulator without leasing it. lease_acquire boots by itself."""

    udid: Name


@toolset.tool(Effect.CHANGES)
async def sim_boot(daemon: Daemon, args: SimBoot) -> Fields:
    udid = (await _fresh_device(daemon, args.udid)).udid
    if await pool_client.do_chore(daemon, udid, "boot"):
        return {"booted": udid}
    return _under_way(udid, "booting")


class SimShutdown(Arguments):
    """Shut a simulator down, ending any lease on it. If leased, it needs the lease_id or force."""

    udid: Name
    lease_id: str | None = None
    force: Force = False


@toolset.tool(Effect.DESTROYS)
async def sim_shutdown(daemon: Daemon, args: SimShutdown) -> Fields:
    device = await _fresh_device(daemon, args.udid, args.lease_id)
    lease = daemon.state.holder_of(device)
    done = await pool_client.do_chore(
        daemon, device.udid, "shutdown", lease_id=args.lease_id, force=args.force
    )
    result = {"shutdown": device.udid} if done else _under_way(device.udid, "stopping")
    return result | {"released": lease.handle if lease else None}


class SimSlim(Arguments):
    """Switch a simulator's background services off to save memory (on), or restore them (off, which
    needs a reboot). If leased, it needs the lease_id or force."""

    udid: Name
    mode: Literal["on", "off"]
    keep: Categories | None = field(default=None, name="except")
    no_reboot: Annotated[bool, doc("false allows a reboot")] = field(default=True, name="noReboot")
    lease_id: str | None = None
    force: Force = False


@toolset.tool(Effect.DESTROYS)
async def sim_slim(daemon: Daemon, args: SimSlim) -> Fields:
    daemon.runner.find(SIMSLIM)
    device = await _fresh_device(daemon, args.udid, args.lease_id)
    may_reboot = not args.no_reboot or not device.running
    if args.mode == "off" and not may_reboot:
        message = "Restoring services reboots the simulator. Pass noReboot=false to allow that."
        raise Failure("needs_reboot", message)
    order = SlimOrder(args.mode == "on", split_categories(args.keep), may_reboot)
    if not await pool_client.do_chore(
        daemon, device.udid, "slim", order, lease_id=args.lease_id, force=args.force
    ):
        return _under_way(device.udid, "slimming")
    slimmed = find_device(daemon.state, device.udid)
    return {"udid": device.udid, "mode": args.mode, **views.slim_fields(slimmed)}


async def _fresh_device(daemon: Daemon, udid: str, lease_id: str | None = None) -> Device:
    if lease_id:
        daemon.live_lease(lease_id)
    await pool_client.refresh(daemon)
    return find_device(daemon.state, udid)


def _under_way(udid: str, status: str) -> Fields:
    return {"udid": udid, "status": status, "note": "It goes on; pool_status shows its end."}
