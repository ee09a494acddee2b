"""Whether one more simulator may be created, if need be in the place of one that is kept."""

from collections.abc import Callable

from sim_mcp.base.errors import Failure
from sim_mcp.core.model.matching import fits
from sim_mcp.core.model.memory import current_reading
from sim_mcp.core.model.new_simulators import created, low_disk
from sim_mcp.core.model.records import Device, MemoryReading, Ticket
from sim_mcp.core.model.transaction import Transaction


class Quota:
    """The accounts of one pass. What an earlier ticket counts on is not there for a later one."""

    def __init__(self, transaction: Transaction, is_idle: Callable[[Device], bool]) -> None:
        self._transaction = transaction
        self._is_idle = is_idle
        self._promised = 0
        self._reserved: set[str] = set()
        """To be deleted, if the next reading allows."""
        self._awaited: set[str] = set()

    def left(self, *, eventually: bool = False) -> int:
        """How many more may be created: now, or once those that make way have gone."""
        state = self._transaction.state
        count = sum(not (eventually and self._makes_way(device)) for device in created(state))
        return state.rules.max_created - count - self._promised

    def _makes_way(self, device: Device) -> bool:
        return (device.custody.doomed and device.is_leaving) or device.udid in self._reserved

    def promise(self) -> None:
        self._promised += 1

    def reserve(self, device: Device) -> None:
        self._reserved.add(device.udid)

    def awaits_a_match(self, ticket: Ticket) -> bool:
        """Claim one that is shutting down, as it can then be booted with its apps."""
        state = self._transaction.state
        for device in state.devices.values():
            is_unclaimed = device.is_going_idle and not self._is_claimed(device)
            if is_unclaimed and fits(state.rules, ticket.wanted, device):
                self._awaited.add(device.udid)
                return True
        return False

    def _is_claimed(self, device: Device) -> bool:
        return device.udid in self._reserved or device.udid in self._awaited

    def victims(self) -> list[Device]:
        """The idle ones to delete so that one more may be created, if there are enough."""
        idle = [
            device
            for device in created(self._transaction.state)
            if (self._is_idle(device) or device.is_going_idle) and not self._is_claimed(device)
        ]
        idle.sort(key=lambda d: (not d.quarantine, d.running and not d.work, d.last_lease_ended_at))
        excess = max(1 - self.left(eventually=True), 0)
        return idle[:excess] if excess <= len(idle) else []

    def reading_for(self, ticket: Ticket) -> MemoryReading | None:
        reading = current_reading(self._transaction.state, self._transaction.now)
        # Its caller may have freed some space since it was last refused.
        if reading and reading.generation < ticket.number and low_disk(reading.free_disk):
            return None
        return reading

    def refusal(self, ticket: Ticket) -> Failure | None:
        # A create looks at the disk too, but by then its victims have gone.
        reading = self.reading_for(ticket)
        return low_disk(reading.free_disk) if reading and self.victims() else None
