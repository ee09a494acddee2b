"""This machine's part in a fleet, and the choice of the machine on which a call runs."""

import secrets
import sys
import time
from collections.abc import Awaitable, Callable, Mapping

import msgspec
import trio

from sim_mcp.base.errors import Code, Failure
from sim_mcp.base.version import version_info
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.remote import remote_caller
from sim_mcp.fleet.borrowing import Borrowing
from sim_mcp.fleet.lending import CallTool, Lending
from sim_mcp.fleet.model import ids, wire
from sim_mcp.fleet.model.calls import IncomingCall, IncomingCalls
from sim_mcp.fleet.model.member import Member
from sim_mcp.fleet.model.overview import machine_rows
from sim_mcp.fleet.nats_link import NatsLink
from sim_mcp.fleet.queue import SharedQueue
from sim_mcp.fleet.transfers import Transfers
from sim_mcp.fleet.trust.membership import Membership
from sim_mcp.toolkit import Answer, Arguments, Fields, Tool
from sim_mcp.toolkit.arguments import invalid
from sim_mcp.toolkit.replies import present

FIRST_BEATS_SECONDS = 3
"""How long after the daemon's start a call waits for a Mac that has not been heard yet."""

# trio's clock stands still while the machine sleeps, and a call from before that must look old.
if sys.platform == "linux":
    _CLOCK = time.CLOCK_BOOTTIME
else:
    _CLOCK = time.CLOCK_MONOTONIC


def clock() -> float:
    return time.clock_gettime(_CLOCK)


class Fleet:
    """The daemon's `Router`. It outlasts restarts of the fleet's actor."""

    def __init__(self, daemon: Daemon, tools: Mapping[str, Tool], call_tool: CallTool) -> None:
        self._daemon, self._tools = daemon, tools
        path = daemon.home.membership
        self.membership = membership = Membership.read(path)
        self.link = NatsLink(membership, membership.tls_context(path))
        lends_to = [name.lower() for name in daemon.settings.lend_to if membership.lends]
        self.member = member = Member(
            membership.name,
            secrets.token_hex(8),
            clock,
            self.link.send,
            lends_to,
            wire.TIMING,
            version_info()["version"],
        )
        member.hub_problem = "The daemon is still connecting to the hub."
        self.transfers = Transfers(member)
        self.lending = Lending(daemon, member, self.transfers, tools, call_tool)
        self.on_call: Callable[[IncomingCall], None] = IncomingCall.abandon
        """The actor sets this, to run each call as one of its jobs."""
        self._incoming = IncomingCalls(member, lambda call: self.on_call(call))
        self._borrowing = Borrowing(daemon, member, self.transfers)
        self.queue = SharedQueue(
            daemon, member, self.forward, self._until_heard, borrows=membership.borrows
        )

    @staticmethod
    def of(daemon: Daemon) -> "Fleet":
        assert isinstance(daemon.fleet, Fleet)
        return daemon.fleet

    def overview(self) -> Fields:
        member = self.member
        ours = {"name": member.name, "hub": self.membership.hub, "problem": member.hub_problem}
        return present(ours) | {"machines": machine_rows(member)}

    def host_of(self, id: str) -> str | None:
        host = ids.split(id)[1]
        return None if host == self.member.name else host

    async def route(
        self,
        tool: Tool,
        args: Arguments,
        given: Fields,
        run_here: Callable[[], Awaitable[Answer | Fields]],
    ) -> Answer | Fields:
        if remote_caller.get() or tool.remote.runs_here:
            return await run_here()
        hosts = {self.host_of(id) for name in ids.NAMES if (id := getattr(args, name, None))}
        if named := getattr(args, "host", None):
            hosts.add(named.strip().lower())
        if len(hosts) > 1:
            raise invalid("These ids are of different machines. Pass only one of them.")
        if not hosts and getattr(args, "resume", False):
            return await self._resume_anywhere(tool, _as_decoded(args, given), run_here)
        if (host := next(iter(hosts), None)) in (None, self.member.name):
            return await run_here()
        assert host
        return await self._call(host, tool, _as_decoded(args, given))

    async def forward(self, host: str, tool: str, arguments: Fields) -> Answer:
        answer = await self._call(host, self._tools[tool], arguments)
        if answer.fields["ok"]:
            return answer
        details = {name: value for name, value in answer.fields.items() if name != "ok"}
        raise Failure(details.pop("code", Code.INTERNAL), details.pop("error", ""), **details)

    async def _call(self, host: str, tool: Tool, arguments: Fields) -> Answer:
        if not self.membership.borrows:
            message = (
                f"{self.member.name} joined the fleet only to lend. To borrow, it needs a new join "
                "file from `sim-mcp fleet add`."
            )
            raise Failure(Code.NOT_LENT, message, outcome="refused")
        await self._until_heard(lambda: host in self.member.peers)
        return await self._borrowing.call(host, tool, arguments)

    async def _until_heard(self, has_heard: Callable[[], bool]) -> None:
        with trio.move_on_at(self._daemon.started + FIRST_BEATS_SECONDS):
            while not has_heard():
                await trio.sleep(0.02)

    async def _resume_anywhere(
        self, tool: Tool, arguments: Fields, run_here: Callable[[], Awaitable[Answer | Fields]]
    ) -> Answer | Fields:
        """An agent that has lost its lease's id has lost the name of its Mac too."""
        try:
            return await run_here()
        except Failure as failure:
            if failure.code != Code.NOTHING_TO_RESUME:
                raise
            member = self.member
            doubts = [member.hub_problem] if member.hub_problem else []
            lenders = [name for name, x in member.peers.items() if member.name in x.beat.lends_to]
            for host in lenders if self.membership.borrows and not doubts else ():
                try:
                    answer = await self._call(host, tool, arguments | {"host": host})
                except Failure as unasked:
                    doubts.append(str(unasked))
                    continue
                if answer.fields.get("code") not in (Code.NOTHING_TO_RESUME, Code.NOT_LENT):
                    return answer
            if not (doubts and self.membership.borrows):
                raise
            message = f"{failure} But it may hold one on a Mac that could not be asked. {doubts[0]}"
            raise Failure(failure.code, message) from failure


def _as_decoded(args: Arguments, given: Fields) -> Fields:
    """The arguments that were given, in their proper types. An older Mac may not know the rest."""
    decoded = msgspec.to_builtins(args)
    return {name: value for name, value in decoded.items() if given.get(name) is not None}
