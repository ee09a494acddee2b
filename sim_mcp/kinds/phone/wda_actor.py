"""A phone's runner: started when a call needs it, and stopped when idle, as it has no password.

Calls go to the phone one at a time, in order. One that has been sent runs to its end whoever
leaves, and is never sent again. One that has not is dropped if its caller leaves.
"""

from collections import deque
from dataclasses import dataclass
from functools import partial

import trio

from actors import Job, Message, Policy, Reply, Request, answers, receives
from sim_mcp.base.errors import Code, Failure
from sim_mcp.core.actor import DaemonActor
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.pool.messages import Rescan
from sim_mcp.kinds.phone import wda
from sim_mcp.kinds.phone.link import Link
from sim_mcp.kinds.phone.wda import Call, Wda
from sim_mcp.kinds.phone.xcodebuild import EXITED

RUNNER = Policy(escalate=False, stop_allowance=10, stop_order=1)
START_PATIENCE = 15
"""How long a call waits for the runner to start. The start goes on without it."""

# The grant of UI automation is fixed when a runner starts, so one that lacks it is of no more use.
_SPOILS_THE_RUNNER = (wda.NOT_LISTENING, wda.CUT_OFF, Code.TIMEOUT, Code.NOT_AUTHORISED)


class Exchange(Request[bytes]):
    call: Call
    start_patience: float = START_PATIENCE
    may_start: bool = True


class Retire(Request[None]):
    """Stop the runner, even in the middle of a call. Answered once it has gone."""


class AwaitQuiet(Request[None]):
    """A request that is answered once no input is on its way to the phone."""


class _Ready(Message):
    life: trio.CancelScope
    server: Wda


@dataclass(eq=False)
class _Waiting:
    request: Exchange
    reply: Reply[bytes]
    timer: Job | None = None
    may_follow: bool = True
    """Whether to look for the runner afresh if it is not where it was."""


@dataclass(eq=False)
class WdaRecord:
    """What others may know of a runner without asking it."""

    server: Wda | None = None
    trouble: Failure | None = None
    """Why the last start failed."""


class WdaActor(DaemonActor):
    def __init__(self, daemon: Daemon, link: Link, record: WdaRecord) -> None:
        self._daemon = daemon
        self._link = link
        self._record = record
        self._queue: deque[_Waiting] = deque()
        self._running: trio.CancelScope | None = None
        """From the start of a runner until its process has been reaped."""
        self._sending: tuple[Call, trio.CancelScope] | None = None
        self._idle_timer: Job | None = None
        self._until_gone: list[Reply[None]] = []
        self._until_quiet: list[Reply[None]] = []

    async def start(self) -> None:
        self.show("stopped")

    def stopping(self) -> None:
        self._record.server = None

    @answers(Exchange)
    def _exchange(self, request: Exchange, reply: Reply[bytes]) -> None:
        self._queue.append(_Waiting(request, reply))
        self._advance()

    @answers(Retire)
    def _retire(self, _: Retire, reply: Reply[None]) -> None:
        if self._running:
            self._until_gone.append(reply)
            self._halt()
        else:
            reply.send(None)

    @answers(AwaitQuiet)
    def _await_quiet(self, _: AwaitQuiet, reply: Reply[None]) -> None:
        if self._sending and self._sending[0].acts:
            self._until_quiet.append(reply)
        else:
            reply.send(None)

    def _advance(self) -> None:
        self._queue = deque(waiting for waiting in self._queue if waiting.reply.wanted)
        if self._idle_timer:
            self._idle_timer.cancel()
        if self._sending:
            return
        if not (server := self._record.server):
            self._start_for_queue()
        elif self._queue:
            self._send(server, self._queue.popleft())
        else:
            idle = self._daemon.settings.device_runner_idle_ms / 1000
            self._idle_timer = self.after(idle, self._halt)

    def _start_for_queue(self) -> None:
        for waiting in self._queue:
            if not waiting.request.may_start:
                waiting.reply.fail(wda.cut_off().with_details(outcome="refused"))
            elif not waiting.timer:
                overdue = partial(self._overdue, waiting)
                waiting.timer = self.after(waiting.request.start_patience, overdue)
        if not self._running and any(waiting.reply.wanted for waiting in self._queue):
            self.show("starting")
            self._running = life = trio.CancelScope()
            self.job("runner", partial(self._live, life), done=self._ended, failed=self._ended)

    def _overdue(self, waiting: _Waiting) -> None:
        waiting.timer = None
        if not self._record.server and waiting in self._queue:
            message = "The phone's runner is starting, which can take a minute. Repeat the call."
            waiting.reply.fail(Failure("runner_starting", message, outcome="refused"))

    async def _live(self, life: trio.CancelScope) -> None:
        with life:
            await self._link.serve(lambda server: self.ref.signal(_Ready(life, server)))

    @receives(_Ready)
    def _ready(self, ready: _Ready) -> None:
        if ready.life is self._running and not ready.life.cancel_called:
            self.show(f"at {ready.server.url}")
            self._record.server, self._record.trouble = ready.server, None
            self._advance()

    def _halt(self) -> None:
        self._record.server = None
        if self._running:
            self._running.cancel()

    def _ended(self, failure: Failure | None) -> None:
        self.show(f"stopped: {failure}" if failure else "stopped")
        self._record.server = self._running = None
        if self._sending:
            # When a cable is pulled, the connection is never closed.
            self._sending[1].cancel()
        if failure and failure.code in (EXITED, Code.UNREACHABLE):
            self._daemon.pool.signal(Rescan("device"))
        if failure and failure.code != EXITED:
            self._record.trouble = failure
            while self._queue:
                self._queue.popleft().reply.fail(failure.with_details(outcome="refused"))
        while self._until_gone:
            self._until_gone.pop().send(None)
        self._advance()

    def _send(self, server: Wda, waiting: _Waiting) -> None:
        if waiting.timer:
            waiting.timer.cancel()
            waiting.timer = None
        call = waiting.request.call
        self._sending = call, (scope := trio.CancelScope())
        self.job(
            call.route.partition("?")[0],
            partial(self._call, server, call, scope),
            done=partial(self._answered, waiting),
            failed=partial(self._failed, waiting),
            expected=10,
        )

    async def _call(self, server: Wda, call: Call, scope: trio.CancelScope) -> bytes:
        try:
            with scope:
                return await server.call(call)
            raise wda.cut_off()
        except Failure as failure:
            if failure.code not in _SPOILS_THE_RUNNER or failure.code == wda.NOT_LISTENING:
                raise
            raise await self._link.cause_of(failure) from failure

    def _answered(self, waiting: _Waiting, value: bytes) -> None:
        waiting.reply.send(value)
        self._next()

    def _failed(self, waiting: _Waiting, failure: Failure) -> None:
        if failure.code in (*_SPOILS_THE_RUNNER, Code.UNREACHABLE):
            self._record.trouble = failure if failure.code == Code.NOT_AUTHORISED else None
            self._halt()
        if failure.code == Code.UNREACHABLE:
            self._daemon.pool.signal(Rescan("device"))
        if failure.code == wda.NOT_LISTENING and waiting.may_follow:
            waiting.may_follow = False
            self._queue.appendleft(waiting)
        else:
            waiting.reply.fail(failure)
        self._next()

    def _next(self) -> None:
        self._sending = None
        while self._until_quiet:
            self._until_quiet.pop().send(None)
        self._advance()
