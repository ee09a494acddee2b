"""Handing work to the actor of the caller's lease."""

from collections.abc import Awaitable, Callable, Hashable
from typing import TypeVar

from sim_mcp.base.actions import Action
from sim_mcp.core.actor import PATIENCE
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.lease.actor import Perform
from sim_mcp.core.lease.context import LeaseContext

T = TypeVar("T")


async def perform(
    daemon: Daemon,
    lease_id: str,
    action: Action,
    work: Callable[[LeaseContext], Awaitable[T]],
    *,
    is_input: bool,
    patience: float = PATIENCE,
    key: Hashable = None,
) -> T:
    """Run `work` as a job of the lease's actor. `Perform` explains the options."""
    request = Perform(action=action, work=work, is_input=is_input, patience=patience, key=key)
    return await daemon.live_lease(lease_id).ask(request)
