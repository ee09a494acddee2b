"""What the debugger's tools have in common."""

from collections.abc import Awaitable, Callable
from typing import Annotated, TypeVar

import trio
from msgspec import Meta

from sim_mcp.base.actions import Action
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.lease.context import LeaseContext
from sim_mcp.features.debugger import state
from sim_mcp.features.debugger.model.bodies import Frame
from sim_mcp.features.debugger.session import Pause, Session
from sim_mcp.toolkit import Fields, Leased, doc, perform

T = TypeVar("T")


ANSWER_SECONDS = 26
"""How long a call gives the adapter."""
WAIT_SECONDS = 20
DESCRIBE_SECONDS = 6
"""Kept in hand after a wait, to describe a stop that came at its very end."""

Count = Annotated[int, Meta(ge=0, le=2**31 - 1)]
Line = Annotated[int, Meta(ge=1, le=2**31 - 1)]
ThreadId = Annotated[
    int, Meta(ge=0, le=2**63 - 1), doc("An id from debug_threads. Default: the stopped one")
]
Text = Annotated[str, Meta(min_length=1, max_length=10_000, pattern=r"\A[^\x00]*\Z")]


class InFrame(Leased, kw_only=True):
    frame: Annotated[Count | None, doc("Default: the stop's")] = None
    thread: ThreadId | None = None

    async def frame_in(self, pause: Pause) -> tuple[int, Frame]:
        thread = self.thread or pause.stop.thread_id
        reason = pause.stop.reason if thread == pause.stop.thread_id else "pause"
        return await pause.inspector.frame(thread, self.frame, reason)


async def with_lease(
    daemon: Daemon,
    lease_id: str,
    action: Action,
    work: Callable[[LeaseContext, float], Awaitable[T]],
    wait: float = 0,
) -> T:
    """Run `work` with its deadline. It never queues behind a tap, which it may await."""
    allowed = max(ANSWER_SECONDS, wait + DESCRIBE_SECONDS)

    async def run(lease: LeaseContext) -> T:
        return await work(lease, trio.current_time() + allowed)

    return await perform(daemon, lease_id, action, run, is_input=False, patience=allowed + 2)


async def with_pause(
    daemon: Daemon, lease_id: str, action: Action, work: Callable[[Pause], Awaitable[Fields]]
) -> Fields:
    async def run(lease: LeaseContext, deadline: float) -> Fields:
        debugger = state.require(lease.live)
        return await debugger.use(action.tool, lambda session: work(look(session)), deadline)

    return await with_lease(daemon, lease_id, action, run)


def look(session: Session) -> Pause:
    """The stop, which a caller who looks into it knows of."""
    pause = session.paused()
    pause.is_known = True
    return pause
