"""The actor that owns a session.

What is asked of the adapter is a job here, and runs to its end even if its caller leaves, so that
the session's records never fall behind the adapter's. A slow adapter is not killed for it: on a
Mac, the first look at a Swift frame can take a minute.
"""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, TypeVar

from actors import Policy, Reply, Request, answers
from sim_mcp.base.errors import Code, Failure
from sim_mcp.core.actor import DaemonActor
from sim_mcp.features.debugger.session import Session
from sim_mcp.host.programs import Program

T = TypeVar("T")

NAME = "debugger"
# A restart would run the same session again, and stop an app that nobody asked to stop.
POLICY = Policy(restarts=0, escalate=False, stop_allowance=18)
MAX_OPEN_REQUESTS = 64


class Use(Request[T]):
    name: str
    work: Callable[[Session], Awaitable[T]]


class Debugger(DaemonActor):
    def __init__(self, session: Session, program: Program, on_end: Callable[[], None]) -> None:
        self._session = session
        self._program = program
        self._on_end = on_end
        self._open = 0

    async def start(self) -> None:
        self.show(str(self._session.subject))
        run = partial(self._session.run, self._program)
        self.job("session", run, done=lambda _: self._on_end())

    def stopping(self) -> None:
        self._session.end()

    @answers(Use)
    def _use(self, request: Use[Any], reply: Reply[Any]) -> None:
        if self._open >= MAX_OPEN_REQUESTS:
            message = f"lldb-dap has {self._open} requests unanswered. Wait, or call debug_detach."
            raise Failure(Code.BUSY, message, outcome="refused")
        self._open += 1
        self.job(
            request.name,
            partial(request.work, self._session),
            done=partial(self._answer, reply.send),
            failed=partial(self._answer, reply.fail),
            expected=10,
        )

    def _answer(self, deliver: Callable[[Any], object], result: object) -> None:
        self._open -= 1
        deliver(result)
