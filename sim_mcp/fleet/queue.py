"""The fleet's one queue in a daemon, where its decisions meet the pool, the disk and the tools."""

import logging
from collections.abc import Awaitable, Callable

import trio
from msgspec.structs import replace

from sim_mcp.base.errors import Code, Failure
from sim_mcp.core import pool_client
from sim_mcp.core.actor import ask
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.model.events import Collected, Finished
from sim_mcp.core.model.matching import choices, describe
from sim_mcp.core.model.new_simulators import could_be_met
from sim_mcp.core.model.records import Criteria, LeaseSpec, Placement, Ticket
from sim_mcp.core.pool.messages import Apply, Happened, TicketStatus
from sim_mcp.fleet.model.member import Member
from sim_mcp.fleet.model.queue import Queue
from sim_mcp.fleet.model.stock import Stock, unpack
from sim_mcp.fleet.model.wire import Beat
from sim_mcp.toolkit import Answer, Fields

log = logging.getLogger(__name__)

Forward = Callable[[str, str, Fields], Awaitable[Answer]]
UntilHeard = Callable[[Callable[[], bool]], Awaitable[None]]


class SharedQueue:
    def __init__(
        self,
        daemon: Daemon,
        member: Member,
        forward: Forward,
        until_heard: UntilHeard,
        *,
        borrows: bool,
    ) -> None:
        self._daemon, self._member, self._borrows = daemon, member, borrows
        self._forward, self._until_heard = forward, until_heard
        self._woken = trio.Event()
        self._queue = Queue(member, lambda: daemon.state, self._wake, pool_client.new_ticket)
        self._packed_stocks: dict[str, bytes] = {}
        """The last word of each Mac that lends to this machine. A ticket can outwait an absence."""
        daemon.on_pool_change = self._wake
        member.on(Beat, self._note_stock)

    def _note_stock(self, sender: str, beat: Beat) -> None:
        if self._member.name not in beat.lends_to:
            self._packed_stocks.pop(sender, None)
        elif beat.stock:
            self._packed_stocks[sender] = beat.stock

    def _wake(self) -> None:
        self._woken.set()

    async def run(self) -> None:
        daemon, queue = self._daemon, self._queue
        while True:
            self._woken = trio.Event()
            try:
                for event in queue.decide():
                    await ask(daemon.pool, Apply(event))
                if queue.has_news():
                    state = daemon.state
                    await daemon.ledger.flush()
                    queue.tell(state)
            except Failure as failure:
                # The pool or the disk has reported it, and every message will be repeated.
                log.debug("the fleet's queue waits: %s", failure)
                await trio.sleep(self._member.timing.beat)
            with trio.move_on_after(max(queue.due - self._member.clock(), 0)):
                await self._woken.wait()

    async def acquire(self, ticket: Ticket, spec: LeaseSpec, wait: float | None) -> TicketStatus:
        wanted = spec.wanted
        if not self._borrows or ticket.borrower or wanted.kind != "simulator":
            return await pool_client.acquire(self._daemon, ticket, spec, wait)

        def matches_elsewhere() -> bool:
            return any(stock.could_meet(wanted) for stock in self._stocks())

        await self._until_heard(
            lambda: could_be_met(self._daemon.state, wanted) or matches_elsewhere()
        )
        ticket = replace(ticket, is_shared=True, matches_elsewhere=matches_elsewhere())
        try:
            return await pool_client.acquire(self._daemon, ticket, spec, wait)
        except Failure as failure:
            if failure.code != Code.NO_MATCH:
                raise
            raise self._no_match(wanted, failure) from failure

    def _stocks(self) -> list[Stock]:
        return list(map(unpack, self._packed_stocks.values()))

    def _no_match(self, wanted: Criteria, here: Failure) -> Failure:
        if theirs := choices(each for stock in self._stocks() for each in stock.simulators):
            message = (
                f"No simulator here or in the fleet matches {describe(wanted)}. Ask for one of "
                "`choices`."
            )
            listed = list(dict.fromkeys([*here.details.get("choices", ()), *theirs]))
            return Failure(Code.NO_MATCH, message, choices=listed)
        why = self._member.hub_problem or (
            f"No Mac that lends to {self._member.name} has been heard: its daemon must run, with "
            f"{self._member.name} in SIM_MCP_LEND_TO."
        )
        problem = here if here.details.get("choices") else "This machine has no simulator."
        return Failure(Code.NO_MATCH, f"{problem} {why}", **here.details)

    async def collect(
        self, placement: Placement, wait: float, *, is_first: bool = False, resumes: bool = False
    ) -> Fields:
        ticket = placement.ticket
        try:
            fields = await self._ask_for_grant(placement, wait, resumes)
            if "lease_id" in fields:
                await ask(self._daemon.pool, Apply(Collected(ticket.id)))
        except trio.Cancelled:
            if is_first and not ticket.request_id:
                ending = Finished(ticket.id, "abandoned", "its caller left unanswered")
                self._daemon.pool.signal(Happened(ending))
            raise
        return {name: value for name, value in fields.items() if name not in ("ok", "status")}

    async def _ask_for_grant(self, placement: Placement, wait: float, resumes: bool) -> Fields:
        ticket, host, deadline = placement.ticket, placement.host, trio.current_time() + wait
        while True:
            tool, left = "queue_status", max(deadline - trio.current_time(), 0)
            arguments: Fields = {"ticket_id": placement.ticket_id, "wait_sec": left}
            if resumes:
                tool, arguments = "lease_acquire", {"session_id": ticket.session_id}
                arguments |= {"resume": True, "host": host, "udid": placement.simulator.udid}
            try:
                return (await self._forward(host, tool, arguments)).fields
            except Failure as failure:
                if failure.code != Code.UNREACHABLE:
                    raise
                if trio.current_time() >= deadline:
                    reason = f"{host} has granted {placement.simulator.title}. {failure}"
                    waiting = {"ticket_id": ticket.id, "handle": ticket.handle, "position": 1}
                    return waiting | {"reason": reason}
            await trio.sleep(min(self._member.timing.beat, left))
