"""How a lease's calls reach its debugger, and what they are told of a stop."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, TypeVar

import trio

from actors import Ref
from sim_mcp.base.errors import Code, Failure
from sim_mcp.core.actor import ask
from sim_mcp.features.apps.model.crashes import shortened
from sim_mcp.features.debugger.actor import Use
from sim_mcp.features.debugger.inspector import frame_fields
from sim_mcp.features.debugger.model.wire import ADAPTER_FAILED
from sim_mcp.features.debugger.session import Pause, Session
from sim_mcp.features.debugger.source_lines import source_line

T = TypeVar("T")
Fields = dict[str, Any]

FRAMES_SHOWN = 5
LOCALS_SHOWN = 20


class DebugClient:
    """A session, and the way to its actor."""

    def __init__(self, session: Session, actor: Ref) -> None:
        self.session = session
        self.actor = actor
        self.is_unannounced = False
        """Whether it began by itself, and no reply has said so yet."""
        self.is_end_known = False
        """Whether a reply has said that it has ended."""
        self.launched_by: tuple[object, Fields] | None = None
        """The request that launched its program, and the launch's fields for the reply."""

    async def use(self, name: str, work: Callable[[Session], Awaitable[T]], deadline: float) -> T:
        with trio.move_on_at(deadline):
            try:
                return await ask(self.actor, Use(name, work))
            except Failure as failure:
                if failure.code == ADAPTER_FAILED:
                    await self.session.until(lambda: self.session.state == "terminated")
                    failure.details["warning"] = self.session.warning
                raise
        raise Failure(
            Code.TIMEOUT,
            "lldb-dap has not answered. It may be loading symbols, so try again; if it stays "
            "silent, call debug_detach.",
            outcome="unknown",
        )

    async def attached(self, deadline: float) -> None:
        """Wait for the attach to end in any way, or else the deadline."""
        with trio.move_on_at(deadline):
            await self.session.until(lambda: self.session.state != "initializing")

    async def settled(self) -> None:
        """Wait out an attach, unless it proves slow."""
        session = self.session
        await session.until(lambda: session.state != "initializing" or session.is_slow)

    async def halted(self, deadline: float) -> None:
        """Wait for a stop or the end, or else the deadline."""
        with trio.move_on_at(deadline):
            await self.session.until(lambda: self.session.state in ("stopped", "terminated"))

    def summary(self) -> Fields:
        """The state and the reason for it, without asking lldb."""
        session = self.session
        fields: Fields = {"state": (state := session.state)}
        if state == "stopped" and session.pause:
            fields |= _stop_fields(session, session.pause)
        elif state == "initializing":
            fields["note"] = session.delay
        elif state == "terminated":
            ending: Fields = {"exit_code": session.exit_code, "warning": session.warning}
            ending["error"] = session.failure and str(session.failure)
            fields |= {name: value for name, value in ending.items() if value is not None}
        return fields

    async def snapshot(self, deadline: float) -> Fields:
        """The state. At a stop also the place, the frames and the locals, as far as time allows."""
        session, details = self.session, Fields()
        session.check()
        if session.state != "stopped" or not (pause := session.pause):
            self.is_end_known = session.state == "terminated"
            return self.summary()
        try:
            await self.use("describe", partial(_describe, details, pause), deadline)
        except Failure as failure:
            details["incomplete"] = str(failure)
        pause.is_known = True
        return {"state": "stopped"} | _stop_fields(session, pause) | details


def _stop_fields(session: Session, pause: Pause) -> Fields:
    stop, our_ids = pause.stop, session.breakpoints.our_ids
    fields: Fields = {"reason": stop.reason}
    if ids := [our_ids[id] for id in stop.hit_breakpoint_ids if id in our_ids]:
        fields["breakpoint_ids"] = ids
    elif stop.description and stop.reason != "step":
        fields["description"] = shortened(stop.description, 1000)
    return fields | {"thread": stop.thread_id} | ({"at": pause.at} if pause.at else {})


async def _describe(fields: Fields, pause: Pause, session: Session) -> None:
    """Describe the stop into `fields` step by step, for a caller who cannot wait for the end."""
    session.paused()
    inspector = pause.inspector
    frames, own = await inspector.own_stack(pause.stop.thread_id, pause.stop.reason)
    if not frames:
        return
    frame = frames[own]
    fields["frame"] = own
    pause.at = f"{frame.file}:{frame.line}" if frame.file else shortened(frame.name, 200)
    if frame.file:
        reading = partial(source_line, frame.file, frame.line)
        if code := await trio.to_thread.run_sync(reading, abandon_on_cancel=True):
            fields["source_line"] = shortened(code, 300)
    shown = [n for n in range(len(frames)) if n < FRAMES_SHOWN or own <= n < own + 3]
    fields["frames"] = [frame_fields(n, frames[n]) for n in shown]
    found = await inspector.locals(frame)
    fields["locals"] = inspector.rows(found[:LOCALS_SHOWN])
    if len(found) > LOCALS_SHOWN:
        fields["left_out"] = f"{len(found) - LOCALS_SHOWN} more locals; see debug_locals"
    await inspector.add_members(fields["locals"], found)
