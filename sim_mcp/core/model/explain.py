"""The pool's state in words: why a ticket waits, and what a device is doing."""

from sim_mcp.core.model.boot_budget import BOOTS_AT_ONCE
from sim_mcp.core.model.matching import beyond_repair, candidates, fits, has_exact_name, is_excluded
from sim_mcp.core.model.memory import gigabytes, reserved
from sim_mcp.core.model.new_simulators import creatable, created, why_kept
from sim_mcp.core.model.records import Device, Expectation, Shortage, State, Ticket

MAX_NAMED = 3

_DOING = {
    "boot": "booting",
    "probe": "being checked",
    "prepare": "being prepared",
    "drain": "being handed over",
    "shutdown": "shutting down",
    "slim": "being slimmed",
    "call": "busy with a call",
    "delete": "being deleted",
}
_AWAITED = {
    "slot": "a free simulator has shut down to make room",
    "memory": "a free simulator has shut down to free its memory",
    "reading": "the Mac's memory has been measured",
    "other_boots": f"an earlier boot has ended, as {BOOTS_AT_ONCE} run at a time",
    "quota": "an idle simulator has been deleted to stay within SIM_MCP_MAX_CREATED",
}
_STATUS = {
    "boot": "booting",
    "probe": "checking",
    "prepare": "preparing",
    "drain": "draining",
    "shutdown": "stopping",
    "slim": "slimming",
    "call": "busy",
    "delete": "deleting",
}


def device_status(state: State, device: Device) -> str:
    if is_excluded(state.rules, device.identity) and not device.holder:
        return "excluded"
    if device.quarantine:
        return "quarantined"
    if device.work:
        return _STATUS[device.work.kind]
    if device.holder:
        return "leased"
    if device.belongs_to_person and not state.rules.adopt:
        return "personal"
    return "free" if device.running else "off"


def why_passed_over(state: State, device: Device) -> str | None:
    match device_status(state, device):
        case "excluded":
            return "named in SIM_MCP_EXCLUDE"
        case "personal":
            return "booted outside the daemon, so granted only by udid or with SIM_MCP_ADOPT=1"
    if quarantine := device.quarantine:
        return f"quarantined after a failed {quarantine.during}: {quarantine.problem.rstrip('.')}"
    return None


def why_waiting(state: State, ticket: Ticket) -> str:
    if lease := state.leases.get(ticket.lease_id):
        return _progress(state, Expectation(lease.udid, state.devices[lease.udid].identity.title))
    if expectation := state.expecting.get(ticket.id):
        return _progress(state, expectation)
    if host := state.claims.get(ticket.id):
        return f"{host} is getting a simulator ready for this request"
    if ticket.is_visiting and (ticket.id in state.turns or ticket.id not in state.gates):
        return f"{ticket.borrower} has yet to say whether it wants this Mac's simulator"
    if ticket.wanted.kind not in state.surveyed and not ticket.matches_elsewhere:
        return "the daemon has not yet listed what there is"
    matches = [] if ticket.wanted.fresh else candidates(state, ticket.wanted)
    on = [device for device in matches if device_status(state, device) != "off"]
    on.sort(key=lambda d: (not has_exact_name(ticket.wanted, d.identity), not d.running))
    reasons = [_obstacle(state, ticket, device) for device in on[:MAX_NAMED]]
    if len(on) > MAX_NAMED:
        reasons.append(f"{len(on) - MAX_NAMED} more are busy")
    reasons += _why_no_other(state, ticket, some_are_off=len(on) < len(matches))
    if ticket.matches_elsewhere:
        reasons.append("no other Mac has offered one yet; pool_status shows each")
    return "; ".join(reasons + _own_lease(state, ticket)) or "its matches are changing state"


def _own_lease(state: State, ticket: Ticket) -> list[str]:
    """An agent that has lost its lease_id is likely to ask again, and to wait for itself."""
    own = (each for each in state.leases.values() if each.ticket.is_resumable_by(ticket.session_id))
    lease = next((each for each in own if each.kind == ticket.wanted.kind), None)
    if not lease or ticket.is_for_the_daemon:
        return []
    return [f"its own session holds lease {lease.handle}: lease_acquire with resume=true gets it"]


def _progress(state: State, expected: Expectation) -> str:
    device = state.devices.get(expected.udid)
    if expected.udid in state.creations:
        return f"{expected.title} is being created for this request"
    if device and device.work:
        return f"{expected.title} is {_DOING[device.work.kind]} for this request"
    step = "be created" if not device else "be granted" if device.running else "boot"
    return f"{expected.title} will {step} once {_AWAITED[expected.lack or 'reading']}"


def _why_no_other(state: State, ticket: Ticket, *, some_are_off: bool) -> list[str]:
    if not (some_are_off or creatable(state, ticket.wanted)):
        return []
    if not ticket.auto_boot:
        return ["auto_boot is false, so none is booted for it"]
    ours, limit = created(state), state.rules.max_created
    if not some_are_off and len(ours) >= limit and all(_is_in_use(state, d) for d in ours):
        return [f"no other can be created, as SIM_MCP_MAX_CREATED allows {limit} and none is idle"]
    if shortage := state.shortage:
        whose = "" if shortage.ticket_id == ticket.id else "an earlier ticket waits for room: "
        return [f"no other can boot, as {whose}{why_no_room(state, shortage)}"]
    if state.creation_failure and not some_are_off:
        return [f"no other could be created: {state.creation_failure.problem.rstrip('.')}"]
    return []


def _is_in_use(state: State, device: Device) -> bool:
    is_busy = device.work and not device.is_going_idle
    return bool(
        is_busy or device.is_stuck or device.udid in state.creations or why_kept(state, device)
    )


def why_no_room(state: State, shortage: Shortage) -> str:
    if shortage.lack == "slot":
        return f"SIM_MCP_MAX_SIMS allows {state.rules.max_booted} at once"
    why = why_no_memory(state, shortage.to_spare, "the next boot", shortage.needed)
    ticket = state.tickets.get(shortage.ticket_id or "")
    waiting = (each for each in state.reservations.values() if not each.is_held)
    if (first := next(waiting, None)) and ticket and first.number < ticket.number:
        return f"{why}; {first.title} is ahead of it"
    return why


def why_no_memory(state: State, to_spare: float, who: str, needed: int) -> str:
    pressure = state.reading and state.reading.pressure
    if state.rules.memory_budget:
        whose = "SIM_MCP_MEMORY_GB leaves"
    elif pressure in ("warning", "critical"):
        whose = f"the Mac, at {pressure} memory pressure, has"
    else:
        whose = "the Mac has"
    why = f"{whose} {gigabytes(to_spare)} of memory to spare"
    if held := [each.title for each in state.reservations.values() if each.is_held]:
        others = f" and {len(held) - 1} more" * (len(held) > 1)
        why += f" beside {gigabytes(reserved(state))} for {held[0]}{others}"
    return f"{why}, and {who} needs about {gigabytes(needed)}"


def _obstacle(state: State, ticket: Ticket, device: Device) -> str:
    title = device.identity.title
    if lease := state.holder_of(device):
        return f"{title} is leased to {lease.ticket.session_id} ({lease.handle})"
    if device.custody.disposable or device.custody.doomed:
        return f"{title} is not for reuse"
    if off := beyond_repair(ticket.wanted, device):
        return f"{title} has {', '.join(off)} off, and was booted outside the daemon"
    if device.quarantine or not fits(state.rules, ticket.wanted, device):
        return f"{title} is {why_passed_over(state, device) or 'booted outside the daemon'}"
    awaited = any(each.udid == device.udid for each in state.expecting.values())
    if device.work and (device.chores or not awaited):
        return f"{title} is {_DOING[device.work.kind]}"
    if not awaited and ticket.wanted.device and not has_exact_name(ticket.wanted, device.identity):
        return f"{title} is free, but not the very model that was asked for"
    return f"{title} is kept for an earlier ticket"
