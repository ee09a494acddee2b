"""What the debugger's tools have in common."""

from collections.abc import Awaitable, Callable
from typing import Annotated, TypeVar

import trio
from msgspec import Meta

from sim_mcp.base.actions import Action
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.lease.context import LeaseContext
from sim_mcp.features.debugger import debug_client
from sim_mcp.features.debugger.debug_client import DebugClient
from sim_mcp.features.debugger.session import Session
from sim_mcp.toolkit import Fields, perform

T = TypeVar("T")


ANSWER_SECONDS = 26
"""How long a call gives the adapter."""
WAIT_SECONDS = 20
DESCRIBE_SECONDS = 6
"""Kept in hand after a wait, to describe a stop that came at its very end."""

Count = Annotated[int, Meta(ge=0, le=2**31 - 1)]
Line = Annotated[int, Meta(ge=1, le=2**31 - 1)]
ThreadId = Annotated[int, Meta(ge=0, le=2**63 - 1)]
Text = Annotated[str, Meta(min_length=1, max_length=10_000, pattern=r"\A[^\x00]*\Z")]


async def with_debugger(
    daemon: Daemon,
    lease_id: str,
    action: Action,
    work: Callable[[DebugClient, float], Awaitable[T]],
    wait: float = 0,
) -> T:
    """Run `work` with its deadline. It never queues behind a tap, which it may await."""
    allowed = max(ANSWER_SECONDS, wait + DESCRIBE_SECONDS)

    async def run(lease: LeaseContext) -> T:
        return await work(debug_client.require(lease.live), trio.current_time() + allowed)

    return await perform(daemon, lease_id, action, run, is_input=False, patience=allowed + 2)


async def with_session(
    daemon: Daemon, lease_id: str, action: Action, work: Callable[[Session], Awaitable[Fields]]
) -> Fields:
    async def run(debugger: DebugClient, deadline: float) -> Fields:
        return await debugger.use(action.tool, work, deadline)

    return await with_debugger(daemon, lease_id, action, run)
