"""How a lease's calls reach its debugger, and how a stop reaches the replies of its actions."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

import trio

from actors import Ref
from sim_mcp.base.errors import Code, Failure
from sim_mcp.core.actor import ask
from sim_mcp.core.feature import LeaseState
from sim_mcp.core.lease.context import LeaseContext
from sim_mcp.core.lease.live import LiveLease
from sim_mcp.core.lease.observers import AppObserver
from sim_mcp.features.apps.model.crashes import shortened
from sim_mcp.features.debugger.actor import NAME, POLICY, Debugger, Use
from sim_mcp.features.debugger.debuggee import source_line
from sim_mcp.features.debugger.inspector import frame_fields
from sim_mcp.features.debugger.model.bodies import Stopped
from sim_mcp.features.debugger.model.wire import ADAPTER_FAILED
from sim_mcp.features.debugger.session import Session, Subject, adapter_program

T = TypeVar("T")
Fields = dict[str, Any]

REPORT_SECONDS = 5
FRAMES_SEARCHED = 24
FRAMES_SHOWN = 5
LOCALS_SHOWN = 20


class DebugClient:
    actor: Ref

    def __init__(self, session: Session) -> None:
        self.session = session

    async def use(self, name: str, work: Callable[[Session], Awaitable[T]], deadline: float) -> T:
        with trio.move_on_at(deadline):
            try:
                return await ask(self.actor, Use(name, work))
            except Failure as failure:
                if failure.code == ADAPTER_FAILED:
                    failure.details["warning"] = self.session.warning
                raise
        raise Failure(
            Code.TIMEOUT,
            "lldb-dap has not answered. It may be loading symbols, so try again; if it stays "
            "silent, call debug_detach.",
            outcome="unknown",
        )

    async def halted(self, deadline: float) -> None:
        """Wait for a stop or the end, or else the deadline."""
        with trio.move_on_at(deadline):
            await self.session.until(lambda: self.session.state in ("stopped", "terminated"))

    async def snapshot(self, deadline: float) -> Fields:
        """The state. At a stop also the place, the frames and the locals, as far as time allows."""
        session = self.session
        session.check()
        fields: Fields = {"state": session.state}
        if fields["state"] == "stopped" and session.stop:
            fields |= _stop_fields(session.stop)
            try:
                await self.use("describe", partial(_describe, fields), deadline)
            except Failure as failure:
                fields["incomplete"] = str(failure)
        elif session.exit_code is not None:
            fields["exit_code"] = session.exit_code
        return dict(fields)


def _stop_fields(stop: Stopped) -> Fields:
    fields: Fields = {"reason": stop.reason}
    if stop.hit_breakpoint_ids:
        fields["breakpoint_ids"] = stop.hit_breakpoint_ids
    elif stop.description and stop.reason != "step":
        fields["description"] = shortened(stop.description, 1000)
    return fields | {"thread": stop.thread_id}


async def _describe(fields: Fields, session: Session) -> None:
    """Describe the stop into `fields` step by step, for a caller who cannot wait for the end."""
    adapter, stop = session.stopped()
    frames = await session.inspector.stack(adapter, stop.thread_id, FRAMES_SEARCHED)
    if not frames:
        return
    # A crash or a pause is usually deep in the system's code, where there is nothing to see.
    own = next((n for n, frame in enumerate(frames) if (frame.file or "").startswith("/")), 0)
    frame = frames[own]
    fields["frame"] = own
    fields["at"] = f"{frame.file}:{frame.line}" if frame.file else shortened(frame.name, 200)
    if frame.file:
        reading = partial(source_line, frame.file, frame.line)
        if code := await trio.to_thread.run_sync(reading, abandon_on_cancel=True):
            fields["source_line"] = shortened(code, 300)
    shown = [n for n in range(len(frames)) if n < FRAMES_SHOWN or own <= n < own + 3]
    fields["frames"] = [frame_fields(n, frames[n]) for n in shown]
    found = await session.inspector.locals(adapter, frame)
    fields["locals"] = found[:LOCALS_SHOWN]
    if len(found) > LOCALS_SHOWN:
        fields["left_out"] = f"{len(found) - LOCALS_SHOWN} more locals; see debug_locals"


class _StopObserver(AppObserver):
    def __init__(self, debugger: DebugClient) -> None:
        self._debugger = debugger
        self._session = debugger.session
        self._reported: object = None

    def _holds_app(self) -> bool:
        session = self._session
        return not session.subject.path and session.state in ("initializing", "stopped")

    def blocker(self) -> Failure | None:
        if not self._holds_app():
            return None
        stop = self._session.stop
        why = f"stopped by: {stop.reason}" if stop else "the attach is under way"
        message = (
            f"{self._session.subject} is paused in the debugger ({why}), so its screen cannot "
            "answer. Call debug_continue or debug_detach."
        )
        return Failure("paused", message, outcome="refused")

    async def wait_until_blocked(self) -> None:
        await self._session.until(self._holds_app)

    async def report(self) -> Fields:
        session = self._session
        news = {"stopped": session.stop, "terminated": session}.get(session.state)
        if session.subject.path or not news or news is self._reported:
            return {}
        self._reported = news
        with suppress(Failure):
            return {NAME: await self._debugger.snapshot(trio.current_time() + REPORT_SECONDS)}
        return {NAME: {"state": "terminated", "error": str(session.failure)}}


class LatestSession(LeaseState):
    """A lease's newest debug session, if it has had one."""

    debugger: DebugClient | None = None


def find(live: LiveLease) -> DebugClient | None:
    debugger = LatestSession.of(live).debugger
    return debugger if debugger and not debugger.actor.exit else None


def require(live: LiveLease) -> DebugClient:
    if not (debugger := find(live)):
        message = "This lease has no debug session. Call debug_attach or debug_launch first."
        raise Failure("no_debug_session", message, outcome="refused")
    return debugger


async def begin(lease: LeaseContext, subject: Subject) -> DebugClient:
    """Replace the lease's session, unless it is still getting hold of this very subject."""
    former = find(lease.live)
    if former and (former.session.subject, former.session.state) == (subject, "initializing"):
        return former
    program = await adapter_program(lease.daemon)
    # A process takes one debugger at a time.
    await lease.helpers.stop(NAME)
    debugger = LatestSession.of(lease).debugger = DebugClient(Session(lease, subject))
    factory = partial(Debugger, debugger.session, program, lease.observers, _StopObserver(debugger))
    debugger.actor = lease.helpers.ensure(NAME, factory, POLICY)
    return debugger


async def end(lease: LeaseContext) -> Session | None:
    """End the lease's session and return it, if there was one."""
    debugger = find(lease.live)
    await lease.helpers.stop(NAME)
    return debugger.session if debugger else None
