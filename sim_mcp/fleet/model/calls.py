"""Calls between machines: run at most once, and never begun after the caller has given up.

A call carries the callee's run id and the clock reading of its latest beat. The callee starts a
call only while that reading is younger than `silence` by its own clock. The caller gives up no
sooner than `patience` after sending, which is later. So no clocks need agree.

A call that has started may have to wait its turn, and the same rule then holds for its action. The
callee answers each repeat with a new reading, which makes the caller wait `patience` again. Later
repeats carry that reading back, and the action begins only while the latest is young.

The callee remembers each id for `memory`. An id that it does not know has therefore never run if
its reading is younger than that (`refused`), and may have if it is older, or from another run of
the daemon (`unknown`).
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from msgspec.structs import replace

from sim_mcp.base.errors import Code, Failure
from sim_mcp.fleet.model.member import Member
from sim_mcp.fleet.model.wire import Call, Cancel, NoReply, Progress, Reply

MAX_RUNNING = 512
"""For one calling machine."""

_ADVICE = {
    "refused": "Nothing was done. Try again.",
    "unknown": (
        "Once it is back, lease_actions shows whether the call ran. lease_acquire with "
        "resume=true finds a lease whose id was lost."
    ),
}


@dataclass
class _Outgoing:
    to: str
    call: Call
    heard_at: float
    done: Callable[[bytes | Failure], None]
    on_progress: Callable[[str], None]


class OutgoingCalls:
    """The calls that this machine waits for."""

    def __init__(self, member: Member) -> None:
        self._member = member
        self._open: dict[str, _Outgoing] = {}
        self._answered: dict[str, list[str]] = {}
        """By callee, the ids whose replies it need not keep."""
        member.on(Reply, self._reply)
        member.on(NoReply, self._reply)
        member.on(Progress, self._progress)
        member.on_tick.append(self._tick)

    def start(
        self,
        id: str,
        to: str,
        request: bytes,
        done: Callable[[bytes | Failure], None],
        on_progress: Callable[[str], None] = lambda text: None,
    ) -> None:
        """Send a call, or raise with nothing sent. `done` is called once, unless cancelled."""
        member = self._member
        if failure := member.why_unusable(to):
            raise failure
        beat = member.peers[to].beat
        call = Call(id, beat.run, beat.clock, request)
        self._open[id] = _Outgoing(to, call, member.clock(), done, on_progress)
        member.send(to, call)

    def cancel(self, id: str) -> None:
        if outgoing := self._open.pop(id, None):
            self._member.send(outgoing.to, Cancel((id,)))

    def _reply(self, sender: str, reply: Reply | NoReply) -> None:
        if not (outgoing := self._open.get(reply.id)) or outgoing.to != sender:
            return
        del self._open[reply.id]
        if isinstance(reply, Reply):
            self._answered.setdefault(sender, []).append(reply.id)
            outgoing.done(reply.body)
        else:
            outgoing.done(_failure(sender, reply.why, reply.outcome))

    def _progress(self, sender: str, progress: Progress) -> None:
        if (outgoing := self._open.get(progress.id)) and outgoing.to == sender:
            outgoing.heard_at = self._member.clock()
            clock = max(outgoing.call.clock, progress.clock)
            outgoing.call = replace(outgoing.call, request=None, clock=clock)
            if progress.text:
                outgoing.on_progress(progress.text)

    def _tick(self) -> None:
        member = self._member
        while self._answered:
            callee, ids = self._answered.popitem()
            member.send(callee, Cancel(tuple(ids)))
        for id in list(self._open):
            if not (outgoing := self._open.get(id)):
                continue
            if member.clock() - outgoing.heard_at <= member.timing.patience:
                member.send(outgoing.to, outgoing.call)
            else:
                self.cancel(id)
                outgoing.done(_failure(outgoing.to, "stopped answering", "unknown"))


def _failure(callee: str, why: str, outcome: Literal["refused", "unknown"]) -> Failure:
    return Failure(Code.UNREACHABLE, f"{callee} {why}. {_ADVICE[outcome]}", outcome=outcome)


@dataclass(eq=False)
class IncomingCall:
    """A call that is running on this machine."""

    sender: str
    id: str
    request: bytes
    heard_at: float
    reading: float
    """The latest of this machine's clock readings that the caller has sent back."""
    _calls: "IncomingCalls"
    on_cancel: Callable[[], None] = lambda: None
    progress: str = ""

    def may_have_given_up(self) -> bool:
        """If so, nothing must be begun for it now. A repeat may yet show that it still waits."""
        return self._calls.is_too_old(self.reading)

    def report(self, text: str) -> None:
        """Say how far it has come, in the answer to its next repeat."""
        self.progress = text

    def finish(self, body: bytes) -> None:
        self._calls.end(self, Reply(self.id, body))

    def abandon(self) -> None:
        """End it with no reply, unless it has ended."""
        self._calls.end(self, NoReply(self.id, "unknown", "cut the call short"))


class IncomingCalls:
    """The calls that other machines have made to this one. Each id is given to `run` only once."""

    def __init__(self, member: Member, run: Callable[[IncomingCall], None]) -> None:
        self._member = member
        self._run = run
        self._running: dict[str, dict[str, IncomingCall]] = {name: {} for name in member.lends_to}
        self._ended: dict[tuple[str, str], tuple[float, Reply | NoReply | None]] = {}
        """When and how, the oldest first. A reply that nobody waits for is not kept."""
        member.on(Call, self._call)
        member.on(Cancel, self._cancel)
        member.on_tick.append(self._tick)

    def _call(self, sender: str, call: Call) -> None:
        member, now = self._member, self._member.clock()
        if running := self._running.get(sender, {}).get(call.id):
            running.heard_at = now
            running.reading = max(running.reading, call.clock)
            member.send(sender, Progress(call.id, running.progress, now))
        elif ended := self._ended.get((sender, call.id)):
            if ended[1]:
                member.send(sender, ended[1])
        elif refusal := self._refusal(sender, call):
            member.send(sender, refusal)
        elif len(self._running[sender]) >= MAX_RUNNING:
            why = f"has {MAX_RUNNING} calls of this machine open"
            self._remember(sender, call.id, NoReply(call.id, "refused", why))
        else:
            incoming = IncomingCall(sender, call.id, call.request or b"", now, call.clock, self)
            self._running[sender][call.id] = incoming
            self._run(incoming)

    def _refusal(self, sender: str, call: Call) -> NoReply | None:
        """A reason not to start that holds for every later repeat, and so need not be kept."""
        member = self._member
        age = member.clock() - call.clock
        if call.run != member.run:
            return NoReply(call.id, "unknown", "has restarted")
        if age > member.timing.memory or call.request is None:
            return NoReply(call.id, "unknown", "no longer remembers the call")
        if sender not in self._running:
            return NoReply(call.id, "refused", f"does not lend to {sender}")
        if self.is_too_old(call.clock):
            return NoReply(call.id, "refused", "got the call too late to start it")
        return None

    def is_too_old(self, reading: float) -> bool:
        return self._member.clock() - reading > self._member.timing.silence

    def end(self, call: IncomingCall, reply: Reply | NoReply) -> None:
        if self._running[call.sender].pop(call.id, None):
            # Work that goes on after a reply is work that the reply has announced.
            call.reading = math.inf if isinstance(reply, Reply) else -math.inf
            self._remember(call.sender, call.id, reply)

    def _remember(self, sender: str, id: str, reply: Reply | NoReply) -> None:
        self._ended[sender, id] = self._member.clock(), reply
        self._member.send(sender, reply)

    def _cancel(self, sender: str, cancel: Cancel) -> None:
        if sender not in self._running:
            return
        for id in cancel.ids:
            # A cancel may overtake its call, which must then not start.
            when, _ = self._ended.get((sender, id), (self._member.clock(), None))
            self._ended[sender, id] = when, None
            if running := self._running[sender].pop(id, None):
                running.reading = -math.inf
                running.on_cancel()

    def _tick(self) -> None:
        now, timing = self._member.clock(), self._member.timing
        for call in [each for calls in self._running.values() for each in calls.values()]:
            if now - call.heard_at > timing.patience:
                call.abandon()
                call.on_cancel()
        forgotten = []
        for key, (when, _) in self._ended.items():
            if now - when <= timing.memory:
                break
            forgotten.append(key)
        for key in forgotten:
            del self._ended[key]
