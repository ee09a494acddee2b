"""Setting the program going, and waiting for it to stop.

The program is never moved on from a stop that its holder has not seen. So a call that is repeated
after a time limit answers with the stop that the first one led to, and does not move twice.
"""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Annotated, Literal

import trio

from sim_mcp.base.actions import Action
from sim_mcp.base.errors import Failure
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.lease.context import LeaseContext
from sim_mcp.features.debugger import attaching
from sim_mcp.features.debugger.debug_client import DebugClient
from sim_mcp.features.debugger.model.breakpoints import breakpoint_fields
from sim_mcp.features.debugger.model.stops import ASKED_FOR
from sim_mcp.features.debugger.session import Session
from sim_mcp.features.debugger.state import DebugState, require
from sim_mcp.features.debugger.tools import shared
from sim_mcp.features.debugger.tools.breakpoints import UNVERIFIED, Place, placed, spec_of
from sim_mcp.features.debugger.tools.shared import WAIT_SECONDS, Line, Text, with_lease
from sim_mcp.toolkit import Effect, Fields, Leased, Seconds, Toolset, doc
from sim_mcp.toolkit.remote import Remote

toolset = Toolset("debug")

_STEPS = {"over": "next", "in": "stepIn", "out": "stepOut"}
_STILL_RUNNING = "No stop yet. A ui_ action that causes one reports it; or call debug_wait."
_NOT_MOVED = "It had stopped here since the last reply, so it was not moved. Call again to go on."

Move = Callable[[Session], Awaitable[None]]


def _has_unseen_stop(session: Session) -> bool:
    pause = session.pause if session.state == "stopped" else None
    return bool(pause and not pause.is_known and pause.stop.reason not in ASKED_FOR)


async def _outcome(
    debugger: DebugClient, tool: str, move: Move | None, wait: float, deadline: float
) -> Fields:
    """Move the program, unless it is at a stop that nobody has seen, and wait for the next."""

    async def try_to_move(session: Session) -> bool:
        if not move or _has_unseen_stop(session):
            return False
        await move(session)
        return True

    waiting_until = min(trio.current_time() + wait, deadline - shared.DESCRIBE_SECONDS)
    if move and debugger.session.runs_on:
        await debugger.attached(deadline - shared.DESCRIBE_SECONDS)
    is_held_back = move and not await debugger.use(tool, try_to_move, deadline)
    await debugger.halted(waiting_until)
    snapshot = await debugger.snapshot(deadline)
    note = _STILL_RUNNING if snapshot["state"] == "running" else snapshot.get("note")
    return snapshot | {"note": _NOT_MOVED if is_held_back else note}


async def _move(
    daemon: Daemon, lease_id: str, action: Action, wait: float, move: Move | None = None
) -> Fields:
    async def work(lease: LeaseContext, deadline: float) -> Fields:
        await attaching.rejoin(lease)
        return await _outcome(require(lease.live), action.tool, move, wait, deadline)

    return await with_lease(daemon, lease_id, action, work, wait)


class DebugContinue(Leased):
    """Resume, and wait for a stop. Every stop comes with its line, top frames and locals."""

    wait_sec: Annotated[Seconds, doc("0 if you will tap next")] = 5


@toolset.tool(Effect.CHANGES)
async def debug_continue(daemon: Daemon, args: DebugContinue) -> Fields:
    action = Action("debug_continue", "")
    return await _move(daemon, args.lease_id, action, args.wait_sec, Session.proceed)


class DebugWait(Leased):
    """Wait for the program to stop or end."""

    timeout: Seconds = WAIT_SECONDS


@toolset.tool(Effect.READS)
async def debug_wait(daemon: Daemon, args: DebugWait) -> Fields:
    return await _move(daemon, args.lease_id, Action("debug_wait", ""), args.timeout)


class DebugInterrupt(Leased):
    """Pause the program where it is."""

    wait_sec: Seconds = 10


@toolset.tool(Effect.CHANGES)
async def debug_interrupt(daemon: Daemon, args: DebugInterrupt) -> Fields:
    async def work(lease: LeaseContext, deadline: float) -> Fields:
        await attaching.rejoin(lease)
        debugger = require(lease.live)
        if debugger.session.runs_on:
            await debugger.attached(deadline - shared.DESCRIBE_SECONDS)
        await debugger.use(action.tool, Session.interrupt, deadline)
        return await _outcome(debugger, action.tool, None, args.wait_sec, deadline)

    action = Action("debug_interrupt", "")
    return await with_lease(daemon, args.lease_id, action, work, args.wait_sec)


class DebugStep(Leased):
    """Step one source line, into a call, or out of this function."""

    mode: Literal["over", "in", "out"] = "over"


@toolset.tool(Effect.CHANGES)
async def debug_step(daemon: Daemon, args: DebugStep) -> Fields:
    async def step(session: Session) -> None:
        if not session.is_stepping:
            await session.resume(_STEPS[args.mode])

    return await _move(daemon, args.lease_id, Action("debug_step", args.mode), WAIT_SECONDS, step)


class DebugRunUntil(Leased):
    """Set a breakpoint, resume, and wait for a stop."""

    file: Text
    line: Line
    wait_sec: Seconds = WAIT_SECONDS
    cleanup: Annotated[bool, doc("Delete it afterwards")] = False


@toolset.tool(Effect.CHANGES, remote=Remote(names=("file",)))
async def debug_run_until(daemon: Daemon, args: DebugRunUntil) -> Fields:
    spec = spec_of(Place(args.file, args.line))

    async def work(lease: LeaseContext, deadline: float) -> Fields:
        state = DebugState.of(lease)
        debugger = await attaching.for_breakpoints(lease, None) or require(lease.live)
        wanted = state.plan.breakpoints
        existing = wanted.id_at(spec)
        [id] = [existing] if existing else wanted.add([spec])
        is_temporary = args.cleanup and not existing
        try:
            if not is_temporary:
                await state.store(lease)
            await placed(debugger, deadline)
            fields = await _outcome(debugger, action.tool, Session.proceed, args.wait_sec, deadline)
        finally:
            if is_temporary:
                wanted.by_id.pop(id, None)
            state.save(lease)
        if is_temporary:
            # The program may have ended, and taken its breakpoints along.
            with suppress(Failure):
                await placed(debugger, deadline)
        placement = debugger.session.breakpoints.placements.get(id)
        row = breakpoint_fields(id, wanted.by_id.get(id, spec), placement)
        deleted = {} if id in wanted.by_id else {"deleted": True}
        note = {} if row["verified"] else {"note": UNVERIFIED}
        return fields | {"breakpoint": row | deleted} | note

    action = Action("debug_run_until", f"{args.file}:{args.line}"[:200])
    return await with_lease(daemon, args.lease_id, action, work, args.wait_sec)
