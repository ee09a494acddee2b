"""Who waits for whose device, and for how long that is likely to last."""

import heapq
from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from itertools import takewhile
from statistics import median

from sim_mcp.core.model.matching import candidates, fits
from sim_mcp.core.model.new_simulators import creatable
from sim_mcp.core.model.records import Criteria, Device, Lease, State, Ticket

RECENT_LEASES = 20


class Demand:
    """The queue of one state, as holders and waiters are told of it. It works out nothing twice."""

    def __init__(self, state: State) -> None:
        self.state = state
        self._counts: dict[str, int] = {}
        self._needs: dict[Criteria, tuple[bool, bool]] = {}

    @cached_property
    def _unserved(self) -> Counter[Criteria]:
        tickets = self.state.tickets.values()
        return Counter(each.wanted for each in tickets if each.id not in self.state.expecting)

    def waiting_for(self, udid: str) -> int:
        """How many tickets could use this device, or the room that it takes."""
        if udid not in self._counts:
            device, unserved = self.state.devices[udid], self._unserved.items()
            self._counts[udid] = sum(n for wanted, n in unserved if self._helps(wanted, device))
        return self._counts[udid]

    def _helps(self, wanted: Criteria, device: Device) -> bool:
        """Whether the device's release would bring this request nearer to a grant."""
        state = self.state
        if fits(state.rules, wanted, device):
            return True
        if wanted.kind != "simulator" or not device.custody.booted_here:
            return False
        if wanted not in self._needs:
            some_are_off = any(not each.running for each in candidates(state, wanted))
            self._needs[wanted] = some_are_off and not wanted.fresh, bool(creatable(state, wanted))
        could_boot, could_create = self._needs[wanted]
        if state.shortage and (could_boot or could_create):
            return True
        return could_create and device.custody.created_here

    def holders(self, ticket: Ticket) -> list[Lease]:
        """The leases whose end this ticket waits for."""
        state = self.state
        if ticket.id not in state.tickets or ticket.id in state.expecting:
            return []
        leases = state.leases.values()
        return [each for each in leases if self._helps(ticket.wanted, state.devices[each.udid])]

    def expected_wait(self, ticket: Ticket, now: float) -> float | None:
        """In seconds, if leases go on lasting as long as recent ones. `now` is the wall clock."""
        state, holders = self.state, self.holders(ticket)
        if not (holders and (lengths := self._recent_lengths(ticket))):
            return None
        earlier = takewhile(lambda each: each.id != ticket.id, state.tickets.values())
        devices = [state.devices[lease.udid] for lease in holders]
        wants = Counter(each.wanted for each in earlier if each.id not in state.expecting)
        ahead = sum(n for want, n in wants.items() if any(self._helps(want, d) for d in devices))
        ends = sorted(_time_left(now - lease.granted_at, lengths) for lease in holders)
        usual = median(lengths)
        for _ in range(ahead):
            heapq.heapreplace(ends, ends[0] + usual)
        return ends[0]

    def _recent_lengths(self, ticket: Ticket) -> list[float]:
        devices = self.state.devices
        lengths = [
            max(ending.ended_at - ending.granted_at, 0)
            for ending in self.state.endings
            if ending.granted_at and ending.code in ("released", "expired")
            # A device that has gone was most likely a simulator.
            if _kind(devices.get(ending.udid or "")) == ticket.wanted.kind
        ]
        return lengths[-RECENT_LEASES:]


def _kind(device: Device | None) -> str:
    return device.identity.kind if device else "simulator"


def _time_left(age: float, lengths: Iterable[float]) -> float:
    # One that has outlasted them all is as likely as not to last as long again.
    return median([length - age for length in lengths if length > age] or [age])
