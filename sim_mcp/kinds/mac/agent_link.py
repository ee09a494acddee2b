"""The line to the Mac agent, over which many requests are under way at once."""

import itertools
import logging
import math
import sys
from collections.abc import Callable
from typing import Any

import msgspec
import trio
from msgspec import Struct

from sim_mcp.base.errors import Code, Failure, Outcome
from sim_mcp.core.feature import DaemonState
from sim_mcp.host.programs import Program
from sim_mcp.host.runner import Runner, Stop, keep_tail
from sim_mcp.screen.model.screen import too_large

log = logging.getLogger(__name__)

AGENT = Program("mac-agent", "reinstall sim-mcp", location=sys.executable)
START_SECONDS = 20
LET_GO_SECONDS = 8
"""How long the agent has to release keys and restore the clipboard, once told to stop."""

_ARGUMENTS = "-P", "-m", "sim_mcp.kinds.mac.sidecar"
_READY = 0


class _Error(Struct):
    code: str
    message: str
    sent: bool


class _Answer(Struct):
    id: int
    result: Any = None
    error: _Error | None = None


class _Pending:
    def __init__(self, *, is_input: bool) -> None:
        self.is_input = is_input
        self.over = trio.Event()
        self.answer: _Answer | None = None


class AgentLink(DaemonState):
    """The line to the agent. A request made while that restarts waits for the next process."""

    def __init__(self) -> None:
        self._numbers = itertools.count(_READY + 1)
        self._pending: dict[int, _Pending] = {}
        self._outbox: trio.MemorySendChannel[bytes] | None = None
        self._settled = trio.Event()
        self._trouble = ""
        self._died_during_input = False

    async def serve(self, runner: Runner, name: str, held: Callable[[], list[int]]) -> str | None:
        """Keep an agent until it ends. Returns how, or None if it never became ready.

        It takes over the loans of the last agent of this `name`, for the pids that are `held`.
        """
        said, was_ready = bytearray(), False
        outbox, mail = trio.open_memory_channel[bytes](math.inf)
        try:
            async with (
                runner.open(AGENT, *_ARGUMENTS, name, stop=Stop(0, LET_GO_SECONDS)) as process,
                trio.open_nursery() as nursery,
            ):
                assert process.stdin and process.stdout and process.stderr
                nursery.start_soon(keep_tail, process.stderr, said)
                nursery.start_soon(_send_all, mail, process.stdin)
                await self._receive(process.stdout, outbox, held)
                was_ready, self._outbox = self._outbox is not None, None
                nursery.cancel_scope.relative_deadline = 1
                outbox.close()
        finally:
            self._outbox = None
            for pending in self._pending.values():
                self._died_during_input |= pending.is_input
                pending.over.set()
        last_words = said.decode(errors="replace").strip().rpartition("\n")[2][:300]
        how = f"status {process.returncode} {last_words}".strip()
        if was_ready:
            return how
        self._settle(f"It ended with {how}.")
        return None

    async def ask(self, op: str, /, **args: Any) -> Any:
        return await self._call(op, args, patience=0)

    async def send(self, op: str, /, **args: Any) -> Any:
        """Send an input. If cancelled, this returns only once the agent has let go."""
        return await self._call(op, args, patience=LET_GO_SECONDS)

    async def _call(self, op: str, args: dict[str, Any], patience: float) -> Any:
        outbox = await self._ready()
        number, pending = next(self._numbers), _Pending(is_input=bool(patience))
        outbox.send_nowait(_line({"id": number, "op": op, "args": args}))
        self._pending[number] = pending
        try:
            await pending.over.wait()
        finally:
            if not pending.over.is_set() and self._outbox is outbox:
                outbox.send_nowait(_line({"cancel": number}))
                with trio.move_on_after(patience, shield=True):
                    await pending.over.wait()
            del self._pending[number]
        return _result(op, pending.answer, is_input=pending.is_input)

    async def _ready(self) -> trio.MemorySendChannel[bytes]:
        if not self._outbox:
            with trio.move_on_after(START_SECONDS):
                await self._settled.wait()
        if not self._outbox:
            message = f"The Mac agent did not start. {self._trouble}".strip()
            advice = "It needs macOS and PyObjC; run `sim-mcp doctor`."
            raise Failure(Code.CANNOT_START, f"{message} {advice}", outcome="refused")
        return self._outbox

    def _errand(self, op: str, **args: Any) -> bytes:
        """A request whose answer nobody waits for."""
        return _line({"id": next(self._numbers), "op": op, "args": args})

    def _settle(self, trouble: str) -> None:
        self._trouble = trouble
        self._settled.set()
        self._settled = trio.Event()

    async def _receive(
        self,
        stream: trio.abc.ReceiveStream,
        outbox: trio.MemorySendChannel[bytes],
        held: Callable[[], list[int]],
    ) -> None:
        line = bytearray()
        async for chunk in stream:
            *ends, rest = chunk.split(b"\n")
            for end in ends:
                answer = msgspec.json.decode(line + end, type=_Answer)
                line.clear()
                if answer.id == _READY:
                    if self._died_during_input:
                        self._died_during_input = False
                        outbox.send_nowait(self._errand("let_go"))
                    outbox.send_nowait(self._errand("give_back_all_but", pids=held()))
                    self._outbox = outbox
                    self._settle("")
                elif pending := self._pending.get(answer.id):
                    pending.answer = answer
                    pending.over.set()
            line += rest


async def _send_all(mail: trio.MemoryReceiveChannel[bytes], stream: trio.abc.SendStream) -> None:
    try:
        async for line in mail:
            await stream.send_all(line)
    except trio.BrokenResourceError:
        log.debug("The Mac agent no longer reads.")


def _line(message: dict[str, Any]) -> bytes:
    return msgspec.json.encode(message) + b"\n"


def _result(op: str, answer: _Answer | None, *, is_input: bool) -> Any:
    if not answer:
        message = "The Mac agent ended during the call, and is being restarted. Look at the screen."
        raise Failure(Code.INTERRUPTED, message, outcome="unknown" if is_input else None)
    if not (error := answer.error):
        return answer.result
    if error.code == Code.TOO_LARGE:
        raise too_large()
    if error.code == Code.INTERNAL:
        log.error("%s failed in the Mac agent:\n%s", op, error.message)
        error.message = "The Mac agent hit a bug. daemon.log has the traceback to report."
    outcome: Outcome = "unknown" if error.sent else "refused"
    raise Failure(error.code, error.message, outcome=outcome if is_input else None)
