"""The pool's records as callers see them. Only `grant` holds a secret."""

import time

import trio

from sim_mcp.core.daemon import Daemon
from sim_mcp.core.lease.live import LiveLease
from sim_mcp.core.model.explain import MAX_NAMED, device_status, why_passed_over, why_waiting
from sim_mcp.core.model.matching import describe
from sim_mcp.core.model.records import Device, Lease, State, Ticket
from sim_mcp.kinds.simulator.slimming import losses
from sim_mcp.toolkit import Fields
from sim_mcp.toolkit.replies import present


def milliseconds(seconds: float) -> int:
    return round(seconds * 1000)


def idle_seconds(live: LiveLease) -> int:
    return round(live.record.ticket.ttl - live.time_left)


def pick_up_seconds(state: State, lease: Lease) -> float | None:
    """How long a grant that its holder has not collected still waits for it."""
    lapse = state.lapses.get(lease.ticket.id) if lease.ready else None
    return None if lapse is None else lapse - trio.current_time()


def seconds_left(state: State, live: LiveLease) -> float:
    to_pick_up = pick_up_seconds(state, live.record)
    return max(live.time_left if to_pick_up is None else to_pick_up, 0)


def grant(daemon: Daemon, lease: Lease) -> Fields:
    device, live = daemon.state.devices[lease.udid], daemon.live_leases.get(lease.id)
    return {
        "lease_id": lease.id,
        "handle": lease.handle,
        **_identity(device),
        "slim_note": losses(device.custody.slimness),
        "ttl_ms": milliseconds(lease.ticket.ttl),
        **(daemon.kind(lease.kind).grant_fields(live) if live else {}),
        **_feature_fields(daemon, lease),
        "warnings": lease.warnings or None,
    }


def outlook(daemon: Daemon, ticket: Ticket) -> Fields:
    """Whom a ticket waits for, the idlest first, and for how long it is likely to."""
    holders = (daemon.live_leases.get(lease.id) for lease in daemon.demand.holders(ticket))
    idlest = sorted(filter(None, holders), key=idle_seconds, reverse=True)[:MAX_NAMED]
    wait = daemon.demand.expected_wait(ticket, time.time())
    rows = [
        {
            "handle": live.record.handle,
            "idle_sec": idle_seconds(live),
            "expires_in_sec": round(seconds_left(daemon.state, live)),
        }
        for live in idlest
    ]
    return {"holders": rows or None, "estimated_wait_sec": None if wait is None else round(wait)}


def lease_row(daemon: Daemon, lease: Lease) -> Fields:
    live = daemon.live_leases.get(lease.id)
    return present(
        {
            **requester(lease.ticket),
            "udid": lease.udid,
            "granted_at": milliseconds(lease.granted_at),
            "expires_in_ms": milliseconds(seconds_left(daemon.state, live)) if live else None,
            "picked_up": None if pick_up_seconds(daemon.state, lease) is None else False,
            **_feature_fields(daemon, lease),
        }
    )


def borrowed_rows(state: State) -> list[Fields]:
    """The leases that other Macs have granted to this machine's queue."""
    return [
        present({**requester(each.ticket), "udid": each.simulator.udid, "host": each.host})
        for each in state.placements.values()
        if each.is_wanted
    ]


def _feature_fields(daemon: Daemon, lease: Lease) -> Fields:
    features = daemon.features_for(lease.kind)
    return {k: v for feature in features for k, v in feature.lease_fields(daemon, lease).items()}


def ticket_row(state: State, ticket: Ticket, position: int) -> Fields:
    return {
        "position": position,
        **requester(ticket),
        "wants": describe(ticket.wanted),
        "created_at": milliseconds(ticket.created_at),
        "reason": why_waiting(state, ticket),
    }


def device_row(daemon: Daemon, device: Device) -> Fields:
    lease = daemon.state.holder_of(device)
    return {
        **_identity(device),
        "state": ("Booted" if device.running else "Shutdown") if device.is_simulator else None,
        "status": device_status(daemon.state, device),
        "passed_over": why_passed_over(daemon.state, device),
        "lease": lease_row(daemon, lease) if lease else None,
    }


def slim_fields(device: Device) -> Fields:
    slimness = device.custody.slimness
    if not slimness:
        return {}
    return {"slim": slimness.disabled > 0, "features_off": slimness.features_off or None}


def _identity(device: Device) -> Fields:
    simulator = device.identity
    return {
        "udid": simulator.udid,
        "name": simulator.name,
        "platform": simulator.platform,
        "osVersion": simulator.os_version or None,
        "kind": None if device.is_simulator else simulator.kind,
        "created": device.custody.created_here or None,
        "fresh": device.custody.disposable or None,
        **slim_fields(device),
    }


def requester(ticket: Ticket) -> Fields:
    return {
        "handle": ticket.handle,
        "session_id": ticket.session_id,
        "client": ticket.client,
        "task": ticket.task,
    }
