"""Calls that name a simulator, held or not, and how each is kept clear of a hand-over.

On a held simulator the call is an input of the holder's actor, even when it is somebody else's
and forced, so the fence covers it. On any other it is a chore, during which the
scheduler grants the device to nobody.
"""

import secrets
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import TypeVar

import outcome
import trio
from msgspec import Struct

from sim_mcp.base.actions import Action
from sim_mcp.base.errors import Code, Failure, failing_on_os_errors
from sim_mcp.core import pool_client, undo_log
from sim_mcp.core.actor import PATIENCE, ask
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.lease.context import LeaseContext
from sim_mcp.core.model.events import ChoreRequested
from sim_mcp.core.model.records import Chore
from sim_mcp.core.model.refusals import find_device, require_authority
from sim_mcp.core.operations import Perform
from sim_mcp.core.pool.messages import DoChore

T = TypeVar("T")


class DeviceCall(Struct, frozen=True):
    """A call that changes one simulator, and the lease that it runs in, if there is one."""

    daemon: Daemon
    udid: str
    lease: LeaseContext | None
    """None if nobody holds the device. What is changed then is no lease's, and so it stays."""

    @asynccontextmanager
    async def changing(self, setting: str, former: str, new: str) -> AsyncIterator[None]:
        """Record a change that hand-over is to undo, and make it in the block."""
        daemon, udid = self.daemon, self.udid
        was_changed = setting in daemon.ledger.undo_log(udid).changed
        try:
            if self.lease and new != former:
                await undo_log.before_changing(daemon, udid, setting, former)
            yield
        except Failure as failure:
            if failure.outcome == "refused" and not was_changed:
                undo_log.after_restoring(daemon, udid, setting)
            raise
        if not self.lease or daemon.ledger.undo_log(udid).changed.get(setting) == new:
            undo_log.after_restoring(daemon, udid, setting)

    @asynccontextmanager
    async def leaving(self, what: str) -> AsyncIterator[None]:
        """Record a change that cannot be undone. `what` completes "An earlier lease ..."."""
        before = self.daemon.ledger.undo_log(self.udid).leftovers
        try:
            if self.lease:
                undo_log.note_leftover(self.daemon, self.udid, what)
                await self.daemon.ledger.flush()
            yield
        except Failure as failure:
            if failure.outcome == "refused":
                undo_log.note(self.daemon, self.udid, leftovers=before)
            raise


async def perform(
    daemon: Daemon,
    udid: str,
    action: Action,
    work: Callable[[DeviceCall], Awaitable[T]],
    *,
    lease_id: str | None,
    force: bool,
) -> T:
    device = daemon.state.devices.get(udid)
    if not (device and device.holder):
        await pool_client.refresh(daemon)
        return await _run_unleased(daemon, udid, action, work)
    if device.holder != lease_id:
        require_authority(daemon.state, find_device(daemon.state, udid), lease_id, force)
        action.summary = f"{action.summary} (forced by another caller)".lstrip()
    if not (live := daemon.live_leases.get(device.holder)):
        message = f"{device.identity.title} is being prepared for a lease. Try again shortly."
        raise Failure(Code.BUSY, message, outcome="refused")

    async def as_input(lease: LeaseContext) -> T:
        return await work(DeviceCall(daemon, udid, lease))

    return await live.ask(Perform(action=action, work=as_input, is_input=True))


async def _run_unleased(
    daemon: Daemon, udid: str, action: Action, work: Callable[[DeviceCall], Awaitable[T]]
) -> T:
    unleased_calls, chore = daemon.unleased_calls, Chore(secrets.token_hex(8), "call")
    results: list[outcome.Outcome[T]] = []

    async def unleased_call() -> None:
        try:
            with failing_on_os_errors():
                results.append(outcome.Value(await work(DeviceCall(daemon, udid, None))))
        except Failure as failure:
            failure.outcome = failure.outcome or "unknown"
            results.append(outcome.Error(failure))

    unleased_calls[chore.id] = unleased_call
    try:
        with trio.move_on_after(PATIENCE - pool_client.REFRESH_SECONDS):
            await ask(daemon.pool, DoChore(ChoreRequested(udid, chore)))
    except Failure as failure:
        if not results:
            has_begun = chore.id not in unleased_calls
            raise failure.with_details(outcome="unknown" if has_begun else "refused") from failure
    finally:
        began = unleased_calls.pop(chore.id, None) is None
    if results:
        return results[0].unwrap()
    if began:
        message = f"{action.tool} has not finished. Check what it did before repeating it."
        raise Failure(Code.STILL_RUNNING, message, outcome="unknown")
    message = f"{action.tool} was not sent, as the simulator was busy. Try again."
    raise Failure(Code.BUSY, message, outcome="refused")
