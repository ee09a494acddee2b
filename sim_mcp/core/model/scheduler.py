"""The pool's transitions: `step(state, event, now)` gives the next state and its effects.

These hold after every step:

* A device has at most one holder and at most one piece of work.
* A device that lost its holder is not granted until a drain has succeeded. That is the fence.
* A device is not granted until a probe has passed since it booted or last misbehaved.
* No ticket waits while a later one takes a device that fits both, except for its exact name.
* A lease never opens on a device that is known to lack a feature that it requires.
* Boots in progress count against the cap and the memory, and at most two run at once.
* Room to boot goes to tickets in order, and no free simulator stays up while one lacks it.
* Reservations share that memory and that order, but one is held whenever nothing could make room.
* A kept simulator is deleted for another only when that one has the memory and the disk.
* Only what the daemon booted is shut down unasked, and only what it created is deleted.
* A simulator that was created for a fresh lease has no other holder, before or after.
* A shared ticket gets a lease or a placement, never both. A visitor takes nothing until cleared.

Results from outside carry the generation that they belong to, and a stale one changes nothing.
An event that is refused raises `Failure`, and leaves the caller with the state that it had.
"""

from msgspec.structs import replace

from sim_mcp.base.errors import Code, Failure
from sim_mcp.core.model import events, memory, ownership, reservations, sharing
from sim_mcp.core.model.dispatch import dispatch
from sim_mcp.core.model.events import Effect, Event
from sim_mcp.core.model.matching import no_match
from sim_mcp.core.model.new_simulators import could_be_met, why_kept
from sim_mcp.core.model.records import (
    Criteria,
    Custody,
    Device,
    Lease,
    Moment,
    Quarantine,
    State,
    Ticket,
    Work,
)
from sim_mcp.core.model.refusals import find_device, require_authority
from sim_mcp.core.model.slim_features import lacking
from sim_mcp.core.model.survey import take_survey
from sim_mcp.core.model.transaction import GRANT_LAPSE, TICKET_LAPSE, Transaction

MAX_TICKETS = 10_000
MAX_CHORES = 8
FIRST_RETRY = 15
LONGEST_RETRY = 600


def step(state: State, event: Event, now: Moment) -> tuple[State, list[Effect]]:
    transaction = Transaction(state, now)
    match event:
        case events.Requested(ticket):
            _enqueue(transaction, ticket)
        case events.Polled(ticket_id, holding):
            if ticket_id in state.lapses:
                transaction.state.lapses[ticket_id] = now.clock + holding + TICKET_LAPSE
        case events.Announcing(lease_id):
            transaction.state.leases[lease_id] = replace(state.leases[lease_id], unannounced=False)
            transaction.emit(events.Save())
        case events.Collected(ticket_id):
            transaction.state.lapses.pop(ticket_id, None)
            transaction.change_placement(ticket_id, is_collected=True)
        case events.Finished(ticket_id, code, why):
            transaction.finish(ticket_id, code, why)
        case events.Surveyed():
            take_survey(transaction, event)
        case events.WorkDone() | events.WorkFailed():
            _conclude_work(transaction, event)
        case events.Created() | events.CreationFailed():
            ownership.conclude(transaction, event)
        case events.Measured(reading):
            transaction.update(reading=reading, footprints=memory.learn(state, reading))
        case events.ReservationRequested(id, title, size):
            reservations.begin(transaction, id, title, size)
        case events.ReservationEnded(id):
            reservations.end(transaction, id)
        case events.ChoreRequested():
            _add_chore(transaction, event)
        case events.QuarantineLifted(udid):
            device = state.devices.get(udid) or find_device(state, udid)
            transaction.change(device.udid, quarantine=None, strikes=0)
        case events.Ticked():
            _lapse(transaction)
        case _:
            sharing.apply(transaction, event)
    dispatch(transaction)
    return transaction.state, list(dict.fromkeys(transaction.effects))


def next_tick(state: State, now: Moment) -> float:
    """When the passing of time next matters, on the monotonic clock. Perhaps never."""
    times = [d.quarantine.retry for d in state.devices.values() if d.quarantine]
    times += [
        d.idle_until(state.rules) for d in state.devices.values() if d.probed and not d.holder
    ]
    if state.creation_failure:
        times.append(state.creation_failure.retry)
    if state.reading and memory.is_short(state):
        times.append(memory.expiry(state.reading))
    first_lapse = min(state.lapses.values(), default=float("inf"))
    return min([first_lapse, *(time for time in times if time > now.clock)])


def _enqueue(transaction: Transaction, ticket: Ticket) -> None:
    state, wall = transaction.state, transaction.now.wall
    if not ticket.matches_elsewhere:
        _require_a_match(state, ticket.wanted)
    if len(state.tickets) >= MAX_TICKETS:
        raise Failure("queue_full", f"{MAX_TICKETS:,} tickets are waiting. Try again later.")
    stamp = max(int(wall * 1e6), state.stamp + 1)
    ticket = replace(ticket, number=transaction.next_generation(), created_at=wall, stamp=stamp)
    transaction.update(stamp=stamp)
    transaction.state.tickets[ticket.id] = ticket
    transaction.state.lapses[ticket.id] = transaction.now.clock + TICKET_LAPSE
    transaction.emit(events.Save())


def _require_a_match(state: State, wanted: Criteria) -> None:
    if wanted.fresh and not state.rules.max_created:
        message = "SIM_MCP_MAX_CREATED=0 lets the daemon create no simulator. Ask without `fresh`."
        raise Failure("creation_off", message)
    if not could_be_met(state, wanted):
        raise no_match(state, wanted)


def _lapse(transaction: Transaction) -> None:
    for ticket_id in [
        id for id, when in transaction.state.lapses.items() if when <= transaction.now.clock
    ]:
        lease = transaction.state.lease_for(ticket_id)
        if lease and lease.ready:
            why = f"its grant was not picked up within {GRANT_LAPSE // 60} minutes"
        else:
            why = f"it was not polled for {TICKET_LAPSE // 60} minutes"
        transaction.finish(ticket_id, "lapsed", why)


def _conclude_work(transaction: Transaction, result: events.WorkDone | events.WorkFailed) -> None:
    device = transaction.state.devices.get(result.udid)
    if not device or not device.work or device.work.generation != result.generation:
        return
    work = device.work
    transaction.change(device.udid, work=None, idle_since=transaction.now.clock)
    if work.switches_power:
        transaction.update(switched=transaction.next_generation())
        transaction.change(device.udid, switched=transaction.state.switched)
        transaction.remember(device.udid, boot_stamp=None)
    transaction.emit(events.Reassign(device.udid))
    if isinstance(result, events.WorkDone):
        _succeed(transaction, device, work, result)
    else:
        _fail(transaction, device, work, result.failure)


def _succeed(transaction: Transaction, device: Device, work: Work, result: events.WorkDone) -> None:
    udid = device.udid
    if slimness := result.slimness:
        boots_slim = bool(slimness.disabled) and slimness.lasts
        transaction.remember(udid, slimness=slimness, boots_slim=boots_slim)
    if result.found_running:
        transaction.remember(udid, booted_here=False)
        transaction.change(udid, unused=False)
    elif work.kind in ("boot", "probe"):
        transaction.change(udid, probed=device.running, quarantine=None, strikes=0)
    elif work.kind == "shutdown":
        transaction.mark_off(udid)
    elif work.kind == "delete":
        # It stays until a listing lacks it, or an older listing would bring it back.
        transaction.mark_off(udid)
        transaction.change(udid, custody=Custody(), unsettled=True, quarantine=None)
        transaction.emit(events.Save(), events.Survey("simulator"))
    elif work.kind == "drain":
        transaction.remember(udid, undrained=False)
    elif work.kind == "prepare" and (lease := transaction.state.holder_of(device)):
        _open(transaction, lease, work, result)
    if work.chore_id and work.kind == device.chores[0].kind:
        transaction.end_chore(udid)


def _open(transaction: Transaction, lease: Lease, work: Work, result: events.WorkDone) -> None:
    device = transaction.state.devices[lease.udid]
    if off := lacking(lease.ticket.wanted, device.custody.slimness):
        why = f"{device.identity.title} still has {', '.join(off)} off"
        if work.may_restore:
            transaction.finish(
                lease.ticket.id, Code.FEATURES_OFF, ". ".join([why, *result.warnings])
            )
        else:
            transaction.evict(lease, Code.FEATURES_OFF, why)
        return
    lease = replace(lease, ready=True, unannounced=True, warnings=result.warnings)
    transaction.state.leases[lease.id] = lease
    transaction.state.lapses[lease.ticket.id] = transaction.now.clock + GRANT_LAPSE
    transaction.emit(events.LeaseOpened(lease), events.Save(), events.TicketMoved(lease.ticket.id))


def _fail(transaction: Transaction, device: Device, work: Work, failure: Failure) -> None:
    udid = device.udid
    if failure.code == Code.NOT_BOOTED and device.running and work.kind in ("drain", "prepare"):
        _found_off(transaction, device)
        return
    # Until a survey says otherwise it counts as running, which errs on the side of the cap.
    transaction.change(udid, probed=False)
    transaction.emit(events.Survey(device.identity.kind))
    if work.chore_id:
        transaction.end_chore(udid, failure)
    if work.kind == "slim":
        return
    pause = min(FIRST_RETRY * 2 ** min(device.strikes, 10), LONGEST_RETRY)
    quarantine = Quarantine(work.kind, str(failure), transaction.now.clock + pause)
    transaction.change(udid, quarantine=quarantine, strikes=device.strikes + 1)
    if device.custody.disposable:
        transaction.remember(udid, doomed=True)
    if lease := transaction.state.holder_of(device):
        transaction.evict(lease, "quarantined", f"its device failed: {failure}")


def _found_off(transaction: Transaction, device: Device) -> None:
    """A hand-over met a simulator that had been shut down. Nothing is wrong with it."""
    transaction.mark_off(device.udid)
    transaction.change(device.udid, unsettled=True, switched=transaction.next_generation())
    transaction.emit(events.Survey(device.identity.kind))
    if lease := transaction.state.holder_of(device):
        transaction.evict(lease, "shut_down", "its simulator was shut down from outside the daemon")


def _add_chore(transaction: Transaction, request: events.ChoreRequested) -> None:
    device, chore = find_device(transaction.state, request.udid), request.chore
    if len(device.chores) >= MAX_CHORES:
        message = f"{device.identity.title} has {MAX_CHORES} requests waiting. Try again later."
        raise Failure(Code.BUSY, message)
    if chore.kind == "delete":
        if why := why_kept(transaction.state, device):
            raise Failure(Code.BUSY, f"{device.identity.title} stays, as {why}.")
        transaction.remember(device.udid, doomed=True)
    elif device.custody.doomed and not device.belongs_to_person:
        message = f"{device.identity.title} is being deleted. Use another."
        raise Failure("unknown_device", message, outcome="refused")
    if chore.kind == "call":
        # Force reaches only the lease that its caller saw, and this one began later.
        require_authority(transaction.state, device, None, force=False)
    if chore.kind in ("shutdown", "slim"):
        require_authority(transaction.state, device, request.lease_id, request.force)
    if chore.kind == "shutdown" and (lease := transaction.state.holder_of(device)):
        how = "its holder called" if request.lease_id == lease.id else "another caller forced"
        transaction.evict(lease, "shut_down", f"{how} sim_shutdown")
    transaction.change(device.udid, chores=(*device.chores, chore))
