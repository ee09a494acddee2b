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
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.model.events import Announcing, Collected, Event, Finished
from sim_mcp.core.model.explain import why_waiting
from sim_mcp.core.model.records import Lease, Ticket
from sim_mcp.core.model.refusals import ticket_over
from sim_mcp.core.pool.messages import Patience, Standing

# Most grants are ready in a moment, and a lease is a better answer than a ticket.
PREPARATION_GRACE = 2


@dataclass(eq=False)
class Caller:
    reply: Reply[Standing]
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


class Callers:
    """Part of the pool actor: every method here runs as one of its handlers."""

    def __init__(self, pool: Actor, daemon: Daemon, apply: Callable[[Event], None]) -> None:
        self._pool = pool
        self._daemon = daemon
        self._apply = apply
        self._by_ticket: defaultdict[str, list[Caller]] = defaultdict(list)

    def hold(self, caller: Caller) -> None:
        self._by_ticket[caller.ticket.id].append(caller)
        self._pool.if_abandoned(caller.reply, partial(self._left, caller))
        self._consider(caller)

    def ticket_moved(self, ticket_id: str) -> None:
        for caller in list(self._by_ticket.get(ticket_id, ())):
            if not caller.answering:
                self._consider(caller)

    def _consider(self, caller: Caller) -> None:
        state, ticket_id = self._daemon.state, caller.ticket.id
        lease = state.lease_for(ticket_id)
        if not lease and ticket_id not in state.tickets:
            self._forget(caller)
            caller.reply.fail(ticket_over(state.ending_of(ticket_id)))
            return
        if lease and lease.ready:
            self._store_then_answer(caller)
            return
        patience = caller.patience.in_queue
        if lease or ticket_id in state.expecting:
            patience = max(caller.patience.while_on_its_way, PREPARATION_GRACE if lease else 0)
        due = caller.arrived + patience
        if due <= trio.current_time():
            self._store_then_answer(caller)
        elif due != caller.due:
            answer = partial(self._store_then_answer, caller)
            self._await(caller, self._pool.after(due - trio.current_time(), answer), due)

    def _store_then_answer(self, caller: Caller) -> None:
        caller.answering = True
        if (lease := self._ready_lease(caller)) and lease.unannounced:
            self._apply(Announcing(lease.id))
        job = self._pool.job(
            f"store {caller.ticket.handle}",
            self._daemon.ledger.flush,
            done=partial(self._answer, caller, self._ready_lease(caller)),
            failed=partial(self._refuse, caller),
            expected=5,
        )
        self._await(caller, job)

    def _answer(self, caller: Caller, stored: Lease | None, _: None) -> None:
        state, ticket = self._daemon.state, caller.ticket
        if self._ready_lease(caller) != stored or not state.request(ticket.id):
            # It moved on during the write, so the disk is behind again.
            caller.answering = False
            self._consider(caller)
            return
        if stored:
            standing = Standing(ticket, stored, None, None, caller.reused)
        else:
            ahead = list(state.tickets).index(ticket.id) if ticket.id in state.tickets else 0
            standing = Standing(ticket, None, ahead + 1, why_waiting(state, ticket), caller.reused)
        if not caller.reply.send(standing):
            self._left(caller)
            return
        self._forget(caller)
        if stored:
            self._daemon.routes[stored.id].renew()
            if ticket.id in state.lapses:
                # Only now, so that a grant that nobody collects does not swallow the news.
                undo_log.after_telling(self._daemon, stored.udid, stored.warnings)
            self._apply(Collected(ticket.id))

    def _refuse(self, caller: Caller, failure: Failure) -> None:
        self._forget(caller)
        caller.reply.fail(failure)
        if caller.is_first and not caller.ticket.request_id:
            self._apply(Finished(caller.ticket.id, "storage", "it could not be stored"))

    def _left(self, caller: Caller) -> None:
        # With a request_id the caller can come back for it.
        if self._forget(caller) and caller.is_first and not caller.ticket.request_id:
            self._apply(Finished(caller.ticket.id, "abandoned", "its caller left unanswered"))

    def _ready_lease(self, caller: Caller) -> Lease | None:
        lease = self._daemon.state.leases.get(caller.ticket.lease_id)
        return lease if lease and lease.ready else None

    def _await(self, caller: Caller, job: Job | None, due: float | None = None) -> None:
        if caller.pending:
            caller.pending.cancel()
        caller.pending, caller.due = job, due

    def _forget(self, caller: Caller) -> bool:
        self._await(caller, None)
        others = self._by_ticket.pop(caller.ticket.id, [])
        if rest := [other for other in others if other is not caller]:
            self._by_ticket[caller.ticket.id] = rest
        return caller in others
