"""Handing a tool's work to the actor that runs it."""

import math
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

import trio

from sim_mcp.base.actions import Action
from sim_mcp.base.errors import Failure
from sim_mcp.core.actor import PATIENCE, ask
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.lease.context import LeaseContext
from sim_mcp.core.operations import Lasting, Perform
from sim_mcp.toolkit.replies import Fields

T = TypeVar("T")


async def perform(
    daemon: Daemon,
    lease_id: str,
    action: Action,
    work: Callable[[LeaseContext], Awaitable[T]],
    *,
    is_input: bool,
    patience: float = PATIENCE,
) -> T:
    """Run `work` as an operation of the lease's actor. `Perform` explains the options."""
    request = Perform(action=action, work=work, is_input=is_input, patience=patience)
    return await daemon.live_lease(lease_id).ask(request)


async def perform_to_the_end(
    daemon: Daemon, lease_id: str, action: Action, work: Callable[[LeaseContext], Awaitable[T]]
) -> T:
    """Run `work` as an input that may take any time, and that is cancelled with its caller.

    However this returns, the work has ended by then.
    """
    scope, idle = trio.CancelScope(), trio.Lock()

    async def cancellable(lease: LeaseContext) -> T:
        async with idle:
            with scope:
                await trio.lowlevel.checkpoint_if_cancelled()
                return await work(lease)
        raise Failure("cancelled", f"{action.tool} was cancelled.")

    try:
        return await perform(
            daemon, lease_id, action, cancellable, is_input=True, patience=math.inf
        )
    finally:
        scope.cancel()
        with trio.CancelScope(shield=True):
            await idle.acquire()
        idle.release()


async def start_or_collect(
    daemon: Daemon,
    lease_id: str | None,
    action: Action,
    work: Callable[[Any], Awaitable[T]],
    lasting: Lasting,
    *,
    is_input: bool = False,
    patience: float = PATIENCE,
) -> T | Fields:
    """Run or join work that may outlast the call, and return its result or how far it has come."""
    request = Perform(
        action=action, work=work, is_input=is_input, patience=patience, lasting=lasting
    )
    if lease_id is None:
        return await ask(daemon.unleased, request)
    if request.call:
        # The work that a repeat joins or collects is logged already.
        request.call.is_logged = True
    return await daemon.live_lease(lease_id).ask(request)
