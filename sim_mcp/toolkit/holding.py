"""Keeping a caller's lease alive through long work, whether this Mac has lent it or another."""

import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress

import msgspec
import trio
from msgspec import Struct

from actors.errors import ungrouped
from sim_mcp.base.errors import Code, Failure
from sim_mcp.core import pool_client
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.lease.live import LiveLease
from sim_mcp.core.model.records import Ending
from sim_mcp.core.model.refusals import lease_over
from sim_mcp.toolkit.arguments import Leased, Seconds
from sim_mcp.toolkit.declare import Effect, Toolset
from sim_mcp.toolkit.remote import FOR_PEERS, Remote
from sim_mcp.toolkit.replies import Fields
from sim_mcp.toolkit.router import forward, host_of

toolset = Toolset(FOR_PEERS)

HOLD_SECONDS = 600
RETRY_SECONDS = 1
_POLL_SECONDS = 0.25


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


class LeaseHold(Leased):
    """Keep a lease in use for `wait_sec`, or until it ends, and say how it stands."""

    wait_sec: Seconds = 0
    looks_again: bool = False
    """Whether to list the simulators first, which shows one that was shut down from outside."""


@toolset.tool(Effect.READS, remote=Remote(takes_news=False))
async def lease_hold(daemon: Daemon, args: LeaseHold) -> Fields:
    if args.looks_again:
        with suppress(Failure):
            await pool_client.refresh(daemon)
    if ending := daemon.state.ending_of(args.lease_id):
        return {"ending": ending}
    with (live := daemon.live_lease(args.lease_id)).in_use(), trio.move_on_after(args.wait_sec):
        while not live.ending:
            await trio.sleep(_POLL_SECONDS)
    return {"udid": live.record.udid, "handle": live.record.handle, "ending": live.ending}


@asynccontextmanager
async def holding(daemon: Daemon, lease_id: str) -> AsyncIterator[Loan]:
    """A live lease, which does not expire while the block lasts. Raises if it has ended."""
    if not host_of(daemon, lease_id):
        with (live := daemon.live_lease(lease_id)).in_use():
            yield Loan.of(live)
        return
    hold = _RemoteHold(daemon, lease_id)
    await hold.ask()
    if hold.ending:
        raise lease_over(hold.ending)
    try:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(hold.keep)
            yield Loan(lease_id, hold.udid, lambda: hold.ending, hold.look_again)
            nursery.cancel_scope.cancel()
    except ExceptionGroup as group:
        raise ungrouped(group) from None


class _RemoteHold:
    def __init__(self, daemon: Daemon, lease_id: str) -> None:
        self._daemon, self._lease_id = daemon, lease_id
        self._handle = self.udid = ""
        self.ending: Ending | None = None

    async def ask(self, **arguments: object) -> None:
        fields = (
            await forward(self._daemon, lease_hold.__name__, self._lease_id, **arguments)
        ).fields
        self.udid, self._handle = fields.get("udid", self.udid), fields.get("handle", self._handle)
        self.ending = self.ending or msgspec.convert(fields.get("ending"), Ending | None)

    async def keep(self) -> None:
        while not self.ending:
            try:
                await self.ask(wait_sec=HOLD_SECONDS)
            except Failure:
                # An outage matters only if it meets a step of the work.
                await trio.sleep(RETRY_SECONDS)

    async def look_again(self) -> None:
        try:
            await self.ask(looks_again=True)
        except Failure as failure:
            why = f"its Mac could not be asked: {str(failure).rstrip('.')}"
            lost = Ending("", self._lease_id, self._handle, "", time.time(), Code.UNREACHABLE, why)
            self.ending = self.ending or lost
