"""Spreading work over several leases, which are taken and released for a session.

Each lease is queued for like anybody's, and work starts on the first that is granted. A lease is
released as soon as no waiting item fits it, so none is held idle while another is waited for.
Tickets that are no longer needed are cancelled.
"""

import secrets
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from dataclasses import dataclass, field
from typing import Generic, TypeVar

import trio
from msgspec import Struct

from sim_mcp.base.errors import Failure
from sim_mcp.core import pool_client
from sim_mcp.core.actor import ask
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.lease.live import LiveLease
from sim_mcp.core.model.records import FOR_THE_DAEMON, Criteria, Ending, LeaseSpec, Ticket
from sim_mcp.core.pool.messages import Finish, Patience, Poll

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


class Loan(Struct, frozen=True):
    """A lease to work on."""

    lease_id: str
    udid: str
    ending: Callable[[], Ending | None]
    """How it has ended, if it has."""
    look_again: Callable[[], Awaitable[None]] = trio.lowlevel.checkpoint
    """Brings `ending` up to date for another Mac's lease. One out of reach counts as ended."""

    @classmethod
    def of(cls, live: LiveLease) -> "Loan":
        return cls(live.record.id, live.record.udid, lambda: live.ending)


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
    """Queue for a lease of this Mac, and keep it for as long as the block lasts."""
    ticket = pool_client.new_ticket(
        session_id=borrower.session_id,
        client=borrower.client,
        task=borrower.task,
        request_id=FOR_THE_DAEMON + secrets.token_hex(8),
        ttl=daemon.settings.lease_ttl_ms / 1000,
    )
    try:
        status = await pool_client.acquire(daemon, ticket, LeaseSpec(wanted), 0)
        while not status.lease:
            borrower.on_wait(status.reason or "")
            status = await ask(daemon.pool, Poll(ticket.id, Patience(POLL_SECONDS, POLL_SECONDS)))
        with (live := daemon.live_lease(status.lease.id)).in_use():
            yield Loan.of(live)
    finally:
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
            if ticket.is_for_the_daemon:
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
