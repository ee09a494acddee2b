"""Requests to the pool, as a caller makes them: with fresh ids, a fresh inventory and a limit."""

import secrets
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from contextvars import ContextVar
from typing import Any

import trio
from msgspec.structs import replace

from sim_mcp.base.errors import Code, Failure
from sim_mcp.core.actor import PATIENCE, ask
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.model.events import ChoreRequested, ReservationEnded, ReservationRequested
from sim_mcp.core.model.matching import NOUNS
from sim_mcp.core.model.new_simulators import why_kept
from sim_mcp.core.model.records import (
    Chore,
    ChoreKind,
    Criteria,
    Kind,
    LeaseSpec,
    SlimOrder,
    State,
    Ticket,
)
from sim_mcp.core.pool.messages import (
    Acquire,
    Admit,
    DoChore,
    Happened,
    Patience,
    Refresh,
    TicketStatus,
)

REFRESH_SECONDS = 3

calling_client = ContextVar("calling_client", default="unknown")
"""In a tool's handler, the name of the MCP client that called it."""


def new_ticket(handle: str | None = None, **fields: Any) -> Ticket:
    return Ticket(
        id=f"ticket_{secrets.token_hex(12)}",
        lease_id=f"lease_{secrets.token_hex(12)}",
        handle=handle or secrets.token_hex(4),
        **fields,
    )


async def refresh(daemon: Daemon, kind: Kind = "simulator") -> None:
    """Bring an inventory up to date if that is quick. Raises only if there is none at all."""
    with trio.move_on_after(REFRESH_SECONDS if kind in daemon.state.surveyed else PATIENCE):
        try:
            await ask(daemon.pool, Refresh(kind))
        except Failure:
            if kind not in daemon.state.surveyed:
                raise
    if kind not in daemon.state.surveyed:
        raise Failure(
            Code.TIMEOUT, f"Listing the {NOUNS[kind]}s has not finished. Try again shortly."
        )


async def acquire(
    daemon: Daemon, ticket: Ticket, spec: LeaseSpec, wait: float | None
) -> TicketStatus:
    began, kind = trio.current_time(), spec.wanted.kind
    wanted = spec.wanted if kind == "simulator" else await _admit(daemon, spec)
    # Callers who share one listing wake in any order. This puts them back in order of arrival.
    ahead = daemon.last_to_ask.get(kind)
    through = daemon.last_to_ask[kind] = trio.Event()
    try:
        # A retry must find its ticket even when nothing can be listed.
        if not daemon.state.earlier_request(ticket):
            await refresh(daemon, kind)
        if ahead is not None:
            await ahead.wait()
    finally:
        through.set()
    spent = trio.current_time() - began
    in_queue = (wait or 0) - spent
    patience = Patience(max(in_queue, 0), PATIENCE - spent if wait is None else in_queue)
    return await ask(daemon.pool, Acquire(replace(ticket, wanted=wanted), patience))


async def _admit(daemon: Daemon, spec: LeaseSpec) -> Criteria:
    with trio.move_on_after(PATIENCE - REFRESH_SECONDS):
        return await ask(daemon.pool, Admit(spec))
    raise Failure(Code.TIMEOUT, f"The {NOUNS[spec.wanted.kind]} did not answer in time. Try again.")


async def do_chore(
    daemon: Daemon,
    udid: str,
    kind: ChoreKind,
    slim: SlimOrder | None = None,
    *,
    lease_id: str | None = None,
    force: bool = False,
) -> bool:
    """Have a chore done. Returns false if it is still under way when the time is up."""
    event = ChoreRequested(udid, Chore(secrets.token_hex(8), kind, slim), lease_id, force)
    with trio.move_on_after(PATIENCE):
        await ask(daemon.pool, DoChore(event))
        return True
    return False


@asynccontextmanager
async def memory_reserved(
    daemon: Daemon, title: str, size: int, on_wait: Callable[[str], object] = lambda reason: None
) -> AsyncIterator[None]:
    """Wait in line for `size` bytes of the memory budget, and keep them while the block lasts.

    `title` names the work to others who wait, as in "the build of Shop". `on_wait` is given each
    new reason for waiting, as a clause. The wait has no limit, and cancelling it leaves no trace.
    Do not wait for a lease or a second reservation inside the block: either may need this memory.
    """
    id, told = secrets.token_hex(8), None
    # Signals are never refused, keep their order, and wait out a restart of the pool.
    daemon.pool.signal(Happened(ReservationRequested(id, title, size)))
    try:
        while not ((reservation := daemon.state.reservations.get(id)) and reservation.is_held):
            if reservation and reservation.reason and reservation.reason != told:
                on_wait(told := reservation.reason)
            await daemon.awaiting_memory.park()
        yield
    finally:
        daemon.pool.signal(Happened(ReservationEnded(id)))


async def prune(daemon: Daemon) -> list[dict[str, Any]]:
    async def delete(udid: str) -> None:
        if not await do_chore(daemon, udid, "delete"):
            raise Failure(Code.TIMEOUT, "It is taking long, and the daemon goes on with it.")

    await refresh(daemon)
    return await prune_each(daemon.state, delete)


async def prune_each(
    state: State, delete: Callable[[str], Awaitable[None]]
) -> list[dict[str, Any]]:
    """Delete the idle simulators that the daemon created, and say what became of each."""

    async def attempt(row: dict[str, Any]) -> None:
        try:
            await delete(row["udid"])
            row["outcome"] = "deleted"
        except Failure as failure:
            row |= {"outcome": "could not delete", "why": str(failure)}

    rows = [
        {"udid": udid, "title": d.identity.title, "outcome": "kept", "why": why_kept(state, d)}
        for udid, d in state.devices.items()
        if d.custody.created_here
    ]
    async with trio.open_nursery() as nursery:
        for row in rows:
            if not row["why"]:
                nursery.start_soon(attempt, row)
    return rows
