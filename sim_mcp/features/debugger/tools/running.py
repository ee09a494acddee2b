"""Setting the program going, and waiting for it to stop."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Annotated, Literal

import trio

from sim_mcp.base.actions import Action
from sim_mcp.base.errors import Failure
from sim_mcp.core.daemon import Daemon
from sim_mcp.features.debugger.breakpoints import Breakpoint
from sim_mcp.features.debugger.debug_client import DebugClient
from sim_mcp.features.debugger.session import Session
from sim_mcp.features.debugger.tools.breakpoints import UNVERIFIED, Place, wish_for
from sim_mcp.features.debugger.tools.shared import WAIT_SECONDS, Line, Text, with_debugger
from sim_mcp.toolkit import Effect, Fields, Leased, Seconds, Toolset, doc

toolset = Toolset("debug")

_STEPS = {"over": "next", "in": "stepIn", "out": "stepOut"}
_STILL_RUNNING = "No stop yet. A ui_ action that causes one reports it; or call debug_wait."


async def _outcome(debugger: DebugClient, waiting_until: float, deadline: float) -> Fields:
    await debugger.halted(waiting_until)
    snapshot = await debugger.snapshot(deadline)
    return snapshot | {"note": _STILL_RUNNING if snapshot["state"] == "running" else None}


async def _move(
    daemon: Daemon,
    lease_id: str,
    action: Action,
    wait: float,
    move: Callable[[Session], Awaitable[None]] | None = None,
) -> Fields:
    async def work(debugger: DebugClient, deadline: float) -> Fields:
        waiting_until = trio.current_time() + wait
        if move:
            await debugger.use(action.tool, move, deadline)
        return await _outcome(debugger, waiting_until, deadline)

    return await with_debugger(daemon, lease_id, action, work, wait)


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
    action = Action("debug_interrupt", "")
    return await _move(daemon, args.lease_id, action, args.wait_sec, Session.interrupt)


class DebugStep(Leased):
    """Step one source line, into a call, or out of this function."""

    mode: Literal["over", "in", "out"] = "over"


@toolset.tool(Effect.CHANGES)
async def debug_step(daemon: Daemon, args: DebugStep) -> Fields:
    async def step(session: Session) -> None:
        await session.resume(_STEPS[args.mode])

    return await _move(daemon, args.lease_id, Action("debug_step", args.mode), WAIT_SECONDS, step)


class DebugRunUntil(Leased):
    """Set a breakpoint, resume, and wait for a stop."""

    file: Text
    line: Line
    wait_sec: Seconds = WAIT_SECONDS
    cleanup: Annotated[bool, doc("Delete it afterwards")] = False


@toolset.tool(Effect.CHANGES)
async def debug_run_until(daemon: Daemon, args: DebugRunUntil) -> Fields:
    spec = wish_for(Place(args.file, args.line))

    async def set_off(session: Session) -> tuple[Breakpoint, bool]:
        existing = session.breakpoints.at(spec)
        target = existing or await session.breakpoints.add(session.adapter(), spec)
        await session.proceed()
        return target, existing is None

    async def work(debugger: DebugClient, deadline: float) -> Fields:
        async def clean_up(session: Session) -> None:
            await session.breakpoints.delete(session.adapter(), [target.id])

        waiting_until = trio.current_time() + args.wait_sec
        target, is_new = await debugger.use("debug_run_until", set_off, deadline)
        fields = await _outcome(debugger, waiting_until, deadline)
        if args.cleanup and is_new:
            # The program may have ended, and taken its breakpoints along.
            with suppress(Failure):
                await debugger.use("debug_run_until", clean_up, deadline)
        deleted = {} if target.id in debugger.session.breakpoints.by_id else {"deleted": True}
        note = {} if target.placement.verified else {"note": UNVERIFIED}
        return fields | {"breakpoint": target.fields() | deleted} | note

    action = Action("debug_run_until", f"{args.file}:{args.line}"[:200])
    return await with_debugger(daemon, args.lease_id, action, work, args.wait_sec)
