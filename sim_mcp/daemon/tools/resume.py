"""Giving a session its lease or ticket back, once it has lost the id."""

from msgspec.structs import replace

from sim_mcp.base.errors import Code, Failure
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.model.matching import describe, matches
from sim_mcp.core.model.records import Criteria, Identity, State, Ticket
from sim_mcp.core.model.refusals import how_it_ended
from sim_mcp.core.remote import calling_machine
from sim_mcp.daemon.tools import views
from sim_mcp.toolkit import Fields
from sim_mcp.toolkit.replies import present

MAX_LISTED = 20


def find(daemon: Daemon, session_id: str, wanted: Criteria | None) -> tuple[Ticket, Fields]:
    """The request to go on with, and what else the caller should know of it.

    A lease comes before any ticket, as an agent that lost its lease may have queued again.
    """
    state = daemon.state
    asked_there = (each for each in state.requests() if each.borrower == calling_machine())
    own = [each for each in asked_there if each.is_resumable_by(session_id)]
    chosen = [each for each in own if not wanted or _is_meant(state, each, wanted)]
    leases = [each for each in chosen if _held(state, each)]
    if not own:
        raise _nothing(state, session_id)
    if len(best := leases or chosen) != 1:
        raise _ambiguous(daemon, own, wanted if not chosen else None)
    others = [each for each in own if each is not best[0] and each.id in state.tickets]
    live = daemon.live_leases.get(best[0].lease_id)
    return best[0], {
        "resumed": True,
        "task": best[0].task,
        # A short time means that another agent of this session is using it.
        "idle_sec": views.idle_seconds(live) if live else None,
        "other_tickets": [_row(daemon, each) for each in others[:MAX_LISTED]] or None,
    }


def recap(daemon: Daemon, lease_id: str) -> Fields:
    if not (live := daemon.live_leases.get(lease_id)):
        return {}
    features = daemon.features_for(live.record.kind)
    return {k: v for feature in features for k, v in feature.recap(daemon, live).items()}


def _is_meant(state: State, ticket: Ticket, wanted: Criteria) -> bool:
    identity = _held(state, ticket)
    if identity and wanted.udid:
        return identity.udid.upper() == wanted.udid.upper()
    if ticket.wanted == wanted:
        return True
    if not identity:
        return bool(wanted.udid and wanted.udid.upper() == (ticket.wanted.udid or "").upper())
    # With its platform named, a request that names no model means an iPad too.
    return matches(replace(wanted, platform=wanted.platform or identity.platform), identity)


def _held(state: State, ticket: Ticket) -> Identity | None:
    """The target that it has been granted, by this Mac or another."""
    if placement := state.placements.get(ticket.id):
        return placement.simulator
    lease = state.leases.get(ticket.lease_id)
    return state.devices[lease.udid].identity if lease else None


def _row(daemon: Daemon, ticket: Ticket) -> Fields:
    if identity := _held(daemon.state, ticket):
        live = daemon.live_leases.get(ticket.lease_id)
        row = {
            "udid": identity.udid,
            "name": identity.title,
            "idle_sec": views.idle_seconds(live) if live else None,
        }
    else:
        row = {"ticket_id": ticket.id, "wants": describe(ticket.wanted)}
    return present(row | {"task": ticket.task})


def _ambiguous(daemon: Daemon, own: list[Ticket], unmet: Criteria | None) -> Failure:
    problem = (
        f"Nothing of this session's is for {describe(unmet)}."
        if unmet
        else f"This session has {len(own)} leases and tickets."
    )
    return Failure(
        Code.NOTHING_TO_RESUME if unmet else "ambiguous",
        f"{problem} Resume one of `choices` by its udid, or pass its ticket_id to queue_status.",
        choices=[_row(daemon, each) for each in own[:MAX_LISTED]],
    )


def _nothing(state: State, session_id: str) -> Failure:
    held = (e for e in reversed(state.endings) if e.session_id == session_id and e.udid)
    if last := next(held, None):
        advice = f"Its last lease {how_it_ended(last)}. Call lease_acquire without resume"
    else:
        advice = "Check the session_id against pool_status, or call lease_acquire without resume"
    return Failure(
        Code.NOTHING_TO_RESUME, f"Session {session_id} has no lease or ticket. {advice}."
    )
