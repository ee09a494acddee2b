"""Looking things up for a caller, with the refusal that each miss deserves."""

from datetime import datetime

from sim_mcp.base.errors import Code, Failure
from sim_mcp.core.model.matching import is_excluded
from sim_mcp.core.model.records import Device, Ending, State, Ticket

TO_RESUME = "call lease_acquire with your session_id and resume=true"


def find_device(state: State, udid: str) -> Device:
    device = state.devices.get(udid.upper())
    if not device:
        raise Failure("unknown_device", f"No simulator has the UDID {udid!r}. See pool_status.")
    if not device.is_simulator:
        message = f"{device.identity.title} is not a simulator, and this tool is only for those."
        raise Failure("unsupported", message, outcome="refused")
    if is_excluded(state.rules, device.identity):
        message = f"SIM_MCP_EXCLUDE keeps {device.identity.title} out of the pool. Use another."
        raise Failure("excluded", message)
    return device


def not_booted(device: Device) -> Failure:
    message = f"{device.identity.title} is not running. Call lease_acquire or sim_boot first."
    return Failure(Code.NOT_BOOTED, message, outcome="refused")


def require_authority(state: State, device: Device, lease_id: str | None, force: bool) -> None:
    """Refuse to disturb a held device, except for its holder or by force."""
    lease = state.holder_of(device)
    if lease and lease.id != lease_id and not force:
        raise Failure(
            "held",
            f"{device.identity.title} is leased to session {lease.ticket.session_id} (lease "
            f"{lease.handle}). If that is you, pass your lease_id; if you have lost it, "
            f"{TO_RESUME}. Pass force=true only if the user asked to preempt it.",
            outcome="refused",
        )


def require_session(ticket: Ticket, session_id: str | None, noun: str) -> None:
    if session_id is not None and session_id != ticket.session_id:
        raise Failure(
            "not_holder",
            f"{noun} {ticket.handle} belongs to session {ticket.session_id}, not {session_id}. "
            "Pass the session_id that acquired it.",
        )


def lease_over(ending: Ending | None) -> Failure:
    if not ending:
        return Failure(
            "unknown_lease",
            "No lease has that id. Pass the whole lease_id from lease_acquire, not a handle or a "
            f"ticket_id. If you have lost it, {TO_RESUME}.",
            outcome="refused",
        )
    message = f"Lease {ending.handle} {how_it_ended(ending)}. Call lease_acquire for a new one."
    return Failure("lease_ended", message, reason=ending.code, outcome="refused")


def ticket_over(ending: Ending | None) -> Failure:
    if not ending:
        return Failure(
            "unknown_ticket",
            "No ticket has that id. Pass the whole ticket_id from lease_acquire. If you have lost "
            f"it, {TO_RESUME}.",
        )
    if ending.code == Code.BUSY:
        return Failure(
            Code.BUSY, f"Refused because {ending.why}. Ask again with queue=true to wait."
        )
    if ending.code in (Code.FEATURES_OFF, Code.LOW_DISK, Code.CREATE_FAILED):
        return Failure(ending.code, f"Refused because {ending.why.rstrip('.')}.")
    message = f"Ticket {ending.handle} {how_it_ended(ending)}. Call lease_acquire for a new one."
    return Failure("ticket_ended", message, reason=ending.code)


def how_it_ended(ending: Ending) -> str:
    when = datetime.fromtimestamp(ending.ended_at).astimezone().isoformat(" ", "seconds")
    return f"ended at {when} because {ending.why.rstrip('.')}"
