"""Spreading work over several leases, which are taken and released for a session.

Each lease is queued for like anybody's, and work starts on the first that is granted. A lease is
released as soon as no waiting item fits it, so none is held idle while another is waited for.
Tickets that are no longer needed are cancelled.
"""

import secrets
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field
from itertools import count
from typing import Generic, TypeVar

import trio
from msgspec import Struct

from sim_mcp.base.errors import Code, Failure
from sim_mcp.core import pool_client
from sim_mcp.core.actor import ask
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.model.records import FOR_THE_DAEMON, Criteria, LeaseSpec, Ticket
from sim_mcp.core.pool.messages import Finish, Patience, Poll, TicketStatus
from sim_mcp.toolkit.holding import Loan, holding
from sim_mcp.toolkit.router import acquire_anywhere, router_of, shared_queue

__all__ = ["Borrower", "Item", "Loan", "borrow", "end_leftovers", "spread"]

T = TypeVar("T")

LOSSES = 3
"""How many leases may end under one item before its failure is the whole work's."""
POLL_SECONDS = 2
RELEASE_SECONDS = 10


class Borrower(Struct, frozen=True):
    """In whose name the leases are taken, as others see it."""

    session_id: str
    client: str
    task: str
    on_wait: Callable[[str], None] = lambda reason: None
    """Given the pool's reason, while a ticket waits."""


class Item(Struct, Generic[T], frozen=True):
    work: T
    seconds: float = 0
    """How long it is expected to take. The longest goes first."""
    wanted: Criteria = Criteria()
    losses: int = 0


Borrow = Callable[[Daemon, Borrower, Criteria], AbstractAsyncContextManager[Loan]]
Worker = Callable[[Loan, T], Awaitable[Iterable[Item[T]]]]


@asynccontextmanager
async def borrow(daemon: Daemon, borrower: Borrower, wanted: Criteria) -> AsyncIterator[Loan]:
    """Queue for a lease of this Mac or its fleet, and keep it for as long as the block lasts."""
    for losses in count(1):
        ticket = pool_client.new_ticket(
            session_id=borrower.session_id,
            client=borrower.client,
            task=borrower.task,
            request_id=FOR_THE_DAEMON + secrets.token_hex(8),
            ttl=daemon.settings.lease_ttl_ms / 1000,
        )
        async with AsyncExitStack() as stack:
            stack.push_async_callback(_give_back, daemon, ticket)
            status = await acquire_anywhere(daemon, ticket, LeaseSpec(wanted), 0)
            while not (status.lease or status.placement):
                borrower.on_wait(status.reason or "")
                poll = Poll(ticket.id, Patience(POLL_SECONDS, POLL_SECONDS))
                status = await ask(daemon.pool, poll)
            try:
                lease_id = await _lease_id(daemon, status)
                loan = await stack.enter_async_context(holding(daemon, lease_id))
            except Failure:
                # The Mac that granted it has gone since, and another may serve.
                if status.lease or losses >= LOSSES:
                    raise
                continue
            yield loan
            return


async def _lease_id(daemon: Daemon, status: TicketStatus) -> str:
    if not status.placement:
        return status.ticket.lease_id
    fields = await shared_queue(daemon).collect(status.placement, RELEASE_SECONDS)
    if "lease_id" not in fields:
        raise Failure(Code.UNREACHABLE, fields["reason"], outcome="refused")
    return str(fields["lease_id"])


async def _give_back(daemon: Daemon, ticket: Ticket) -> None:
    if (placement := daemon.state.placement_for(ticket.id)) and (router := router_of(daemon)):
        # Ending the ticket releases it too, but only if this daemon goes on running.
        with trio.move_on_after(POLL_SECONDS, shield=True), suppress(Failure):
            await router.forward(placement.host, "lease_release", {"lease_id": placement.lease_id})
    with trio.move_on_after(RELEASE_SECONDS, shield=True):
        await _finish(daemon, ticket, "its work was over")


async def _finish(daemon: Daemon, ticket: Ticket, why: str) -> None:
    # It may have ended already, or never have reached the pool.
    with suppress(Failure):
        code = "released" if daemon.state.lease_for(ticket.id) else "cancelled"
        await ask(daemon.pool, Finish(ticket.id, code, why))


async def end_leftovers(daemon: Daemon) -> None:
    """End the leases and tickets of a daemon that was killed. No caller has their ids."""
    async with trio.open_nursery() as nursery:
        for ticket in daemon.state.requests():
            if ticket.is_for_the_daemon and not ticket.borrower:
                nursery.start_soon(_finish, daemon, ticket, "the daemon that worked on it stopped")


async def spread(
    daemon: Daemon,
    borrower: Borrower,
    items: Iterable[Item[T]],
    worker: Worker[T],
    *,
    limit: int,
    borrow: Borrow = borrow,
) -> None:
    """Do every item, with at most `limit` leases and tickets at a time.

    `worker` returns the items that follow from its own, such as the part that it did not get to.
    If it raises a `Failure` after its lease has ended, its item is done again on another. Any other
    `Failure` ends all the work and is raised, as is the refusal of the only ticket for an item.
    """
    async with trio.open_nursery() as nursery:
        work = _Spread(nursery, lambda wanted: borrow(daemon, borrower, wanted), worker, limit)
        work.add(items)
        work.balance()
    if work.failure:
        raise work.failure


@dataclass(eq=False)
class _Slot:
    """One ticket, and then its lease."""

    wanted: Criteria
    is_granted: bool = False
    scope: trio.CancelScope = field(default_factory=trio.CancelScope)


class _Spread(Generic[T]):
    def __init__(
        self,
        nursery: trio.Nursery,
        borrow: Callable[[Criteria], AbstractAsyncContextManager[Loan]],
        worker: Worker[T],
        limit: int,
    ) -> None:
        self._nursery = nursery
        self._borrow = borrow
        self._worker = worker
        self._limit = limit
        self._waiting: list[Item[T]] = []
        self._slots: list[_Slot] = []
        self._refused: set[Criteria] = set()
        self.failure: Failure | None = None

    def add(self, items: Iterable[Item[T]]) -> None:
        self._waiting = sorted([*self._waiting, *items], key=lambda item: -item.seconds)

    def balance(self) -> None:
        """Keep one ticket for each waiting item, as far as the limit allows."""
        unmet = Counter(item.wanted for item in self._waiting)
        for slot in self._slots:
            if not (slot.is_granted or slot.scope.cancel_called):
                unmet[slot.wanted] -= 1
                if unmet[slot.wanted] < 0:
                    slot.scope.cancel()
        while len(self._slots) < self._limit:
            served = Counter(slot.wanted for slot in self._slots)
            needy = [
                w for w, n in unmet.items() if n > 0 and not (served[w] and w in self._refused)
            ]
            if not needy:
                return
            self._slots.append(slot := _Slot(min(needy, key=served.__getitem__)))
            unmet[slot.wanted] -= 1
            self._nursery.start_soon(self._fill, slot)

    async def _fill(self, slot: _Slot) -> None:
        try:
            with slot.scope:
                async with self._borrow(slot.wanted) as loan:
                    slot.is_granted = True
                    await self._work_on(loan, slot)
        except Failure as failure:
            # Work that has a simulator can do without another.
            has_others = any(s is not slot and s.wanted == slot.wanted for s in self._slots)
            self._refused.add(slot.wanted)
            if slot.is_granted or not has_others:
                self.failure = self.failure or failure
                self._nursery.cancel_scope.cancel()
        self._slots.remove(slot)
        if not self._nursery.cancel_scope.cancel_called:
            self.balance()

    async def _work_on(self, loan: Loan, slot: _Slot) -> None:
        while not (loan.ending() or slot.scope.cancel_called):
            places = (n for n, item in enumerate(self._waiting) if item.wanted == slot.wanted)
            if (place := next(places, None)) is None:
                return
            item = self._waiting.pop(place)
            self.balance()
            try:
                self.add(await self._worker(loan, item.work))
            except Failure:
                await loan.look_again()
                if not loan.ending() or item.losses + 1 >= LOSSES:
                    raise
                self.add([Item(item.work, item.seconds, item.wanted, item.losses + 1)])
