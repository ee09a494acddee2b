"""The calls that are held open on tickets.

An answer is sent only when what it says is on disk. A request whose first answer cannot be
stored or delivered is withdrawn: its caller has no ticket id, so nobody could ever claim it.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import trio

from actors import Actor, Job, Reply
from sim_mcp.base.errors import Failure
from sim_mcp.core import undo_log
from sim_mcp.core.actor import PATIENCE
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.model.events import Announcing, Collected, Event, Finished
from sim_mcp.core.model.explain import why_waiting
from sim_mcp.core.model.records import Lease, Placement, Ticket
from sim_mcp.core.model.refusals import ticket_over
from sim_mcp.core.pool.messages import Patience, TicketStatus

# Most grants are ready in a moment, and a lease is a better answer than a ticket.
PREPARATION_GRACE = 2
# Another Mac that has a simulator to spare claims a ticket within this.
CLAIM_GRACE = 1.5


@dataclass(eq=False)
class Waiter:
    reply: Reply[TicketStatus]
    ticket: Ticket
    patience: Patience
    is_first: bool = False
    reused: bool = False
    arrived: float = field(default_factory=trio.current_time)
    pending: Job | None = None
    """Its timer, or the flush ahead of its answer."""
    due: float | None = None
    """When its timer fires, while it has one."""
    answering: bool = False


class Waiters:
    """The calls that wait on tickets. Every method runs as a handler of the pool actor."""

    def __init__(self, pool: Actor, daemon: Daemon, apply: Callable[[Event], None]) -> None:
        self._pool = pool
        self._daemon = daemon
        self._apply = apply
        self._by_ticket: defaultdict[str, list[Waiter]] = defaultdict(list)

    def hold(self, waiter: Waiter) -> None:
        self._by_ticket[waiter.ticket.id].append(waiter)
        self._pool.if_abandoned(waiter.reply, partial(self._left, waiter))
        self._consider(waiter)

    def ticket_moved(self, ticket_id: str) -> None:
        for waiter in list(self._by_ticket.get(ticket_id, ())):
            if not waiter.answering:
                self._consider(waiter)

    def _consider(self, waiter: Waiter) -> None:
        state, ticket_id = self._daemon.state, waiter.ticket.id
        lease = state.lease_for(ticket_id)
        if not state.request(ticket_id):
            self._forget(waiter)
            waiter.reply.fail(ticket_over(state.ending_of(ticket_id)))
            return
        if self._grant(waiter):
            self._store_then_answer(waiter)
            return
        patience = waiter.patience.in_queue
        if lease or ticket_id in state.expecting or ticket_id in state.claims:
            patience = max(waiter.patience.while_on_its_way, PREPARATION_GRACE if lease else 0)
        elif waiter.ticket.matches_elsewhere and not waiter.ticket.may_queue:
            # It is about to be claimed or refused.
            patience = PATIENCE
        elif waiter.ticket.matches_elsewhere and waiter.is_first:
            patience = max(patience, min(waiter.patience.while_on_its_way, CLAIM_GRACE))
        due = waiter.arrived + patience
        if due <= trio.current_time():
            self._store_then_answer(waiter)
        elif due != waiter.due:
            answer = partial(self._store_then_answer, waiter)
            self._await(waiter, self._pool.after(due - trio.current_time(), answer), due)

    def _store_then_answer(self, waiter: Waiter) -> None:
        waiter.answering = True
        if isinstance(lease := self._grant(waiter), Lease) and lease.unannounced:
            self._apply(Announcing(lease.id))
        job = self._pool.job(
            f"store {waiter.ticket.handle}",
            self._daemon.ledger.flush,
            done=partial(self._answer, waiter, self._grant(waiter)),
            failed=partial(self._refuse, waiter),
            expected=5,
        )
        self._await(waiter, job)

    def _answer(self, waiter: Waiter, stored: Lease | Placement | None, _: None) -> None:
        state, ticket = self._daemon.state, waiter.ticket
        if self._grant(waiter) != stored or not state.request(ticket.id):
            # It moved on during the write, so the disk is behind again.
            waiter.answering = False
            self._consider(waiter)
            return
        if isinstance(stored, Placement):
            status = TicketStatus(ticket, None, None, None, waiter.reused, stored)
        elif stored:
            status = TicketStatus(ticket, stored, None, None, waiter.reused)
        else:
            ahead = list(state.tickets).index(ticket.id) if ticket.id in state.tickets else 0
            status = TicketStatus(
                ticket, None, ahead + 1, why_waiting(state, ticket), waiter.reused
            )
        if not waiter.reply.send(status):
            self._left(waiter)
            return
        self._forget(waiter)
        if isinstance(stored, Lease):
            self._daemon.live_leases[stored.id].renew()
            if ticket.id in state.lapses:
                # Only now, so that a grant that nobody collects does not swallow the news.
                undo_log.after_telling(self._daemon, stored.udid, stored.warnings)
            self._apply(Collected(ticket.id))

    def _refuse(self, waiter: Waiter, failure: Failure) -> None:
        self._forget(waiter)
        waiter.reply.fail(failure)
        if waiter.is_first and not waiter.ticket.request_id:
            self._apply(Finished(waiter.ticket.id, "storage", "it could not be stored"))

    def _left(self, waiter: Waiter) -> None:
        # With a request_id the caller can come back for it.
        if self._forget(waiter) and waiter.is_first and not waiter.ticket.request_id:
            self._apply(Finished(waiter.ticket.id, "abandoned", "its caller left unanswered"))

    def _grant(self, waiter: Waiter) -> Lease | Placement | None:
        state = self._daemon.state
        lease = state.leases.get(waiter.ticket.lease_id)
        return lease if lease and lease.ready else state.placement_for(waiter.ticket.id)

    def _await(self, waiter: Waiter, job: Job | None, due: float | None = None) -> None:
        if waiter.pending:
            waiter.pending.cancel()
        waiter.pending, waiter.due = job, due

    def _forget(self, waiter: Waiter) -> bool:
        self._await(waiter, None)
        others = self._by_ticket.pop(waiter.ticket.id, [])
        if rest := [other for other in others if other is not waiter]:
            self._by_ticket[waiter.ticket.id] = rest
        return waiter in others
