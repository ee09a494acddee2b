"""The pool actor: feeds events to the scheduler, one at a time, and carries out their effects."""

import logging
from functools import partial
from typing import TypeVar, assert_never

from msgspec.structs import replace

from actors import Exit, Job, Policy, Ref, Reply, Request, answers, receives
from sim_mcp.base.errors import Code, Failure
from sim_mcp.core.actor import DaemonActor, ask, now
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.lease.live import LiveLease
from sim_mcp.core.model import events
from sim_mcp.core.model.events import Effect, Event
from sim_mcp.core.model.matching import describe
from sim_mcp.core.model.records import Criteria, Ending, Kind, Lease, Rules, Ticket
from sim_mcp.core.model.refusals import ticket_over
from sim_mcp.core.model.reservations import carry_over
from sim_mcp.core.model.saved import resume
from sim_mcp.core.model.scheduler import next_tick, step
from sim_mcp.core.pool.inventory import Inventory, ListSoon, ListTargets
from sim_mcp.core.pool.messages import (
    Acquire,
    Admit,
    Apply,
    DoChore,
    Finish,
    Happened,
    LiftQuarantine,
    MeasureMemory,
    Poll,
    Refresh,
    Rescan,
    TicketStatus,
)
from sim_mcp.core.pool.target import Reassigned, Target
from sim_mcp.core.pool.waiters import Waiter, Waiters

T = TypeVar("T")
log = logging.getLogger(__name__)

HAND_OVER_WAIT = 5
SHORTEST_TIMER = 0.01

TARGET = Policy(escalate=False, stop_allowance=22)

Warnings = tuple[str, ...]


class Pool(DaemonActor):
    """The actor through which every change to the devices, leases and queue passes."""

    def __init__(self, daemon: Daemon) -> None:
        self._daemon = daemon
        self._waiters = Waiters(self, daemon, self._apply)
        self._inventories: dict[Kind, Ref] = {}
        self._targets: dict[str, Ref] = {}
        self._expiries: dict[str, Job] = {}
        self._chores: dict[str, Reply[None]] = {}
        self._hand_overs: dict[Reply[Warnings], tuple[str, Job]] = {}
        self._ticker: tuple[float, Job] | None = None
        self._measuring = False

    async def start(self) -> None:
        daemon = self._daemon
        resumed = resume(daemon.ledger.pool, Rules.of(daemon.settings), now())
        if not daemon.fleet:
            # This machine has left its fleet, and with it what it had borrowed.
            resumed = replace(resumed, placements={})
        daemon.state = carry_over(resumed, daemon.state)
        self._inventory("simulator")
        for ticket in daemon.state.requests():
            self._inventory(ticket.wanted.kind)
        for device in daemon.state.devices.values():
            self._inventory(device.identity.kind)
        for lease in daemon.state.leases.values():
            live = self._open_lease(lease)
            if not lease.unannounced:
                live.renew()
            self._reassign(lease.udid)
        self._tick()

    @answers(Acquire)
    def _acquire(self, request: Acquire, reply: Reply[TicketStatus]) -> None:
        earlier = self._daemon.state.earlier_request(request.ticket)
        if earlier and earlier.wanted != request.ticket.wanted:
            raise Failure(
                "request_id_in_use",
                f"That request_id already asks for {describe(earlier.wanted)}. Use a new one for "
                "each request, and repeat it only on a retry.",
            )
        if not earlier:
            self._apply(events.Requested(request.ticket))
            log.info("ticket %s for %r", request.ticket.handle, request.ticket.session_id)
        ticket = earlier or request.ticket
        self._hold(Waiter(reply, ticket, request.patience, not earlier, reused=bool(earlier)))

    @answers(Poll)
    def _poll(self, request: Poll, reply: Reply[TicketStatus]) -> None:
        self._hold(Waiter(reply, self._find(request.ticket_id), request.patience))

    def _hold(self, waiter: Waiter) -> None:
        if waiter.patience.in_queue or not waiter.is_first:
            self._apply(events.Polled(waiter.ticket.id, waiter.patience.in_queue))
        self._waiters.hold(waiter)

    def _find(self, ticket_id: str) -> Ticket:
        state = self._daemon.state
        if ticket := state.request(ticket_id):
            return ticket
        raise ticket_over(state.ending_of(ticket_id))

    @answers(Finish)
    def _finish(self, request: Finish, reply: Reply[Warnings]) -> None:
        ticket, state = self._find(request.ticket_id), self._daemon.state
        lease = state.lease_for(ticket.id)
        if placement := state.placements.get(ticket.id):
            is_collected = placement.is_collected
        else:
            is_collected = ticket.id not in state.lapses
        if request.only_if_waiting and is_collected:
            message = f"Ticket {ticket.handle} has become a lease. End it with lease_release."
            raise Failure("already_assigned", message)
        self._apply(events.Finished(ticket.id, request.code, request.why))
        if lease:
            timer = self.after(HAND_OVER_WAIT, partial(self._confirm, reply))
            self._hand_overs[reply] = (lease.udid, timer)
        else:
            self._confirm(reply)

    def _confirm_hand_overs(self, udid: str) -> None:
        # Waiting out a plain grant lets the release and that grant share one write.
        device = self._daemon.state.devices.get(udid)
        work = device.work if device else None
        if not (work and work.kind in ("drain", "prepare") and not (work.slim or work.may_restore)):
            for reply in [r for r, (about, _) in self._hand_overs.items() if about == udid]:
                self._confirm(reply)

    def _confirm(self, reply: Reply[Warnings]) -> None:
        if waiting := self._hand_overs.pop(reply, None):
            waiting[1].cancel()
        self.job(
            "store an ending",
            self._daemon.ledger.flush,
            done=lambda _: reply.send(()),
            failed=lambda failure: reply.send((f"It has ended, but not on disk. {failure}",)),
            expected=5,
        )

    @answers(DoChore)
    def _do_chore(self, request: DoChore, reply: Reply[None]) -> None:
        chore_id = request.event.chore.id
        self._chores[chore_id] = reply
        try:
            self._apply(request.event)
        except Failure:
            del self._chores[chore_id]
            raise

    @answers(Apply)
    def _apply_for(self, request: Apply, reply: Reply[None]) -> None:
        self._apply(request.event)
        reply.send(None)

    @answers(LiftQuarantine)
    def _lift_quarantine(self, request: LiftQuarantine, reply: Reply[None]) -> None:
        self._apply(events.QuarantineLifted(request.udid))
        reply.send(None)

    @answers(Refresh)
    def _refresh(self, request: Refresh, reply: Reply[None]) -> None:
        self._ask_inventory(request.kind, ListTargets(), reply)

    @answers(Admit)
    def _admit(self, request: Admit, reply: Reply[Criteria]) -> None:
        self._ask_inventory(request.spec.wanted.kind, request, reply)

    def _ask_inventory(self, kind: Kind, request: Request[T], reply: Reply[T]) -> None:
        relay = partial(ask, self._inventory(kind), request)
        job = self.job("ask the inventory", relay, done=reply.send, failed=reply.fail, expected=30)
        self.if_abandoned(reply, job.cancel)

    def _inventory(self, kind: Kind) -> Ref:
        inventory = self._inventories.get(kind)
        if not inventory or inventory.exit:
            # It stops after the targets, which use its helpers.
            # A fault in listing phones or apps must not cost the simulators their pool.
            is_core = kind == "simulator"
            inventory = self._inventories[kind] = self.spawn(
                "inventory" if is_core else f"inventory/{kind}",
                partial(Inventory, self._daemon, kind),
                Policy(mailbox=4096, escalate=is_core, stop_order=1),
            )
        return inventory

    @receives(Happened)
    def _happened(self, message: Happened) -> None:
        self._apply(message.event)

    @receives(Rescan)
    def _rescan(self, rescan: Rescan) -> None:
        self._inventory(rescan.kind).signal(ListSoon())

    @receives(MeasureMemory)
    def _measure(self, _: MeasureMemory) -> None:
        if not self._measuring:
            self._measuring = True
            measure = self._daemon.kind("simulator").measure
            self.job("measure memory", measure, done=self._measured, expected=15)

    def _measured(self, event: events.Measured) -> None:
        self._measuring = False
        self._apply(event)

    def _tick(self) -> None:
        self._ticker = None
        self._apply(events.Ticked())

    def _tick_by(self, due: float, clock: float) -> None:
        # A timer that is early costs one idle step, so it is only ever brought forward.
        if due < (self._ticker[0] if self._ticker else float("inf")):
            if self._ticker:
                self._ticker[1].cancel()
            self._ticker = due, self.after(max(due - clock, SHORTEST_TIMER), self._tick)

    def _apply(self, event: Event) -> None:
        moment = now()
        state, effects = step(self._daemon.state, event, moment)
        self._daemon.state = state
        self._tick_by(next_tick(state, moment), moment.clock)
        self.show(f"{len(state.leases)} leased, {len(state.tickets)} waiting")
        # The ledger goes first: the other effects may flush it.
        for effect in sorted(effects, key=lambda effect: not isinstance(effect, events.Save)):
            self._carry_out(effect)
        self._daemon.on_pool_change()

    def _carry_out(self, effect: Effect) -> None:
        match effect:
            case events.Save():
                self._daemon.ledger.note_pool(self._daemon.state)
            case events.Survey(kind):
                self._inventory(kind).signal(ListSoon())
            case events.Measure():
                self._measure(MeasureMemory())
            case events.Create(simulator):
                create = partial(self._daemon.kind("simulator").create, simulator)
                self.job(f"create {simulator.name}", create, done=self._apply, expected=30)
            case events.Reassign(udid):
                self._reassign(udid)
                self._confirm_hand_overs(udid)
            case events.TicketMoved(ticket_id):
                self._waiters.ticket_moved(ticket_id)
            case events.ReservationsMoved():
                self._daemon.awaiting_memory.unpark_all()
            case events.LeaseOpened(lease):
                log.info("lease %s holds %s", lease.handle, lease.udid)
                self._open_lease(lease)
            case events.LeaseClosed(ending):
                log.info("lease %s ended because %s", ending.handle, ending.why)
                self._close_lease(ending)
            case events.ChoreEnded(chore_id, failure):
                reply = self._chores.pop(chore_id)
                if failure:
                    reply.fail(failure)
                else:
                    reply.send(None)
            case _:
                assert_never(effect)

    def _open_lease(self, lease: Lease) -> LiveLease:
        live_leases = self._daemon.live_leases
        if lease.id not in live_leases:
            device = self._daemon.state.devices.get(lease.udid)
            title = device.identity.title if device else None
            actions = self._daemon.stories.begin_lease(lease, title)
            live_leases[lease.id] = LiveLease(lease, actions, self._daemon.features)
        self._watch_expiry(live_leases[lease.id])
        return live_leases[lease.id]

    def _close_lease(self, ending: Ending) -> None:
        if live := self._daemon.live_leases.pop(ending.lease_id, None):
            live.close(ending)
            self._daemon.stories.end_lease(ending)
            self._expiries.pop(ending.lease_id).cancel()

    def _watch_expiry(self, live: LiveLease) -> None:
        pause = max(live.time_left, SHORTEST_TIMER)
        self._expiries[live.record.id] = self.after(pause, partial(self._expire_if_due, live))

    def _expire_if_due(self, live: LiveLease) -> None:
        if live.time_left > 0:
            self._watch_expiry(live)
            return
        ticket = live.record.ticket
        why = f"it expired after {ticket.ttl:g} s with no call or heartbeat"
        self._apply(events.Finished(ticket.id, "expired", why))

    def _reassign(self, udid: str) -> None:
        # A device has an actor while it runs or has business to finish.
        device, target = self._daemon.state.devices.get(udid), self._targets.get(udid)
        if not device or not (device.running or device.work or device.custody.undrained):
            if target:
                self._targets.pop(udid).stop()
        elif target:
            target.signal(Reassigned())
        else:
            lifecycle = self._daemon.kind(device.identity.kind).lifecycle(self._daemon, udid)
            factory = partial(Target, self._daemon, udid, lifecycle)
            exited = partial(self._target_exited, udid)
            self._targets[udid] = self.spawn(f"target/{udid}", factory, TARGET, exited=exited)

    def _target_exited(self, udid: str, ending: Exit) -> None:
        """An actor that keeps crashing costs its own device a quarantine, and no more."""
        target = self._targets.get(udid)
        if not target or not target.exit:
            return
        del self._targets[udid]
        if work := self._daemon.state.devices[udid].work:
            message = f"Its actor kept crashing: {ending.error!r}. Report that, with daemon.log."
            failure = Failure(Code.INTERNAL, message)
            self._apply(events.WorkFailed(udid, work.generation, failure))
        self._reassign(udid)
