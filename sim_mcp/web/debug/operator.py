"""What a person can do from the page. Each goes by handle, and gives up on a stuck pool."""

from typing import TypeVar

import trio

from actors import Request
from sim_mcp.base.errors import Code, Failure
from sim_mcp.core.actor import ask
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.pool.messages import Finish, LiftQuarantine

T = TypeVar("T")

# Longer than the pool waits for a hand-over before it confirms an ending.
ANSWER_SECONDS: float = 10


async def end_lease(daemon: Daemon, handle: str) -> tuple[str, ...]:
    lease = next((x for x in daemon.state.leases.values() if x.handle == handle), None)
    if not lease:
        raise Failure(Code.NOT_FOUND, "No live lease has that handle. It may just have ended.")
    why = "the operator ended it on the debug page"
    return await _ask_pool(daemon, Finish(lease.ticket.id, "revoked", why))


async def cancel_ticket(daemon: Daemon, handle: str) -> tuple[str, ...]:
    ticket = next((t for t in daemon.state.tickets.values() if t.handle == handle), None)
    if not ticket:
        message = "No waiting ticket has that handle. It may just have become a lease."
        raise Failure(Code.NOT_FOUND, message)
    why = "the operator cancelled it on the debug page"
    return await _ask_pool(daemon, Finish(ticket.id, "cancelled", why, only_if_waiting=True))


async def lift_quarantine(daemon: Daemon, udid: str) -> None:
    await _ask_pool(daemon, LiftQuarantine(udid))


async def _ask_pool(daemon: Daemon, request: Request[T]) -> T:
    with trio.move_on_after(ANSWER_SECONDS):
        return await ask(daemon.pool, request)
    message = f"The pool did not answer in {ANSWER_SECONDS:g} s. The actor tree may show why."
    raise Failure(Code.TIMEOUT, message, outcome="unknown")
