"""A live lease: the way from its id to its actor, so that calls never pass through the pool."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import trio

from actors import Ref, Request
from sim_mcp.base.errors import Code, Failure
from sim_mcp.core.actor import PATIENCE, ask
from sim_mcp.core.feature import Hooks
from sim_mcp.core.model.records import Ending, Lease
from sim_mcp.core.model.refusals import lease_over
from sim_mcp.core.record.log import ActionLog

T = TypeVar("T")


class LiveLease:
    """A live lease. It outlasts restarts of the lease's actor, and closes when the lease ends."""

    def __init__(self, record: Lease, actions: ActionLog, features: Iterable[Hooks]) -> None:
        self.record = record
        self.actions = actions
        self.ending: Ending | None = None
        self._actor: Ref | None = None
        self._changed = trio.Event()
        self._calls = 0
        self._last_used: float | None = None
        self.feature_state = {each: each() for f in features for each in f.lease_state}

    @property
    def time_left(self) -> float:
        """The clock starts when the holder learns of the lease, and stands still during calls."""
        if self._calls or self._last_used is None:
            return self.record.ticket.ttl
        return self._last_used + self.record.ticket.ttl - trio.current_time()

    @property
    def is_in_use(self) -> bool:
        return bool(self._calls)

    def renew(self) -> None:
        self._last_used = trio.current_time()

    @contextmanager
    def in_use(self) -> Iterator[None]:
        self._calls += 1
        try:
            yield
        finally:
            self._calls -= 1
            self.renew()

    def attach(self, actor: Ref) -> None:
        self._actor = actor
        self._wake()

    def close(self, ending: Ending) -> None:
        self.ending = ending
        self._wake()

    def _wake(self) -> None:
        self._changed.set()
        self._changed = trio.Event()

    async def ask(self, request: Request[T]) -> T:
        """Ask the lease's actor. If the lease ends meanwhile, the failure says why."""
        with self.in_use():
            actor = await self._attached()
            try:
                return await ask(actor, request)
            except Failure as failure:
                if self.ending and failure.code == Code.INTERRUPTED:
                    raise lease_over(self.ending).with_details(outcome=failure.outcome) from failure
                raise

    async def _attached(self) -> Ref:
        with trio.move_on_after(PATIENCE):
            while not self.ending and (not self._actor or self._actor.exit):
                await self._changed.wait()
        if self.ending:
            raise lease_over(self.ending)
        if not self._actor:
            raise Failure(
                Code.BUSY, "The lease is still being set up. Try again.", outcome="refused"
            )
        return self._actor
