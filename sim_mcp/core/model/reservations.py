"""Admitting heavy work other than boots, such as builds, under the same memory budget.

Reservations and tickets have one order of arrival. A reservation that waits is charged all the
same, so that later boots get only what it leaves, and it takes no memory that an earlier ticket
waits for. The exception keeps holders of leases from waiting on each other: if no other
reservation is held and no simulator can be shut down, the oldest one is admitted regardless.
"""

from collections import deque
from collections.abc import Callable

from msgspec.structs import replace

from sim_mcp.core.model.boot_budget import BootBudget
from sim_mcp.core.model.events import Measure, ReservationsMoved
from sim_mcp.core.model.explain import why_no_memory
from sim_mcp.core.model.records import Device, Reservation, Shortage, State
from sim_mcp.core.model.transaction import Transaction


def begin(transaction: Transaction, id: str, title: str, size: int) -> None:
    transaction.state.reservations[id] = Reservation(id, title, size, transaction.next_generation())


def end(transaction: Transaction, id: str) -> None:
    if transaction.state.reservations.pop(id).is_held:
        # The last reading counted the work's memory as taken.
        transaction.update(switched=transaction.next_generation())


def carry_over(resumed: State, former: State) -> State:
    """Reservations are not stored, but their holders outlast a restart of the pool's actor."""
    generation = max(resumed.generation, former.generation)
    return replace(resumed, reservations=former.reservations, generation=generation)


class Admission:
    """The waiting reservations' part in one pass."""

    def __init__(self, transaction: Transaction, budget: Callable[[], BootBudget]) -> None:
        self._transaction = transaction
        self._budget = budget
        reservations = transaction.state.reservations.values()
        self.unserved = deque(each for each in reservations if not each.is_held)
        self._passed_over: list[Reservation] = []
        self._to_spare: float = 0
        """The memory that was left at the turn of the first to be passed over."""
        self._is_behind_a_ticket = False

    def serve_until(self, number: float, shortage: Shortage | None) -> None:
        """Give their turn to those that arrived before the ticket with this number."""
        while self.unserved and self.unserved[0].number < number:
            reservation, budget = self.unserved.popleft(), self._budget()
            if not self._passed_over:
                self._to_spare = budget.memory
                self._is_behind_a_ticket = bool(shortage and shortage.lack == "memory")
            has_room = budget.reading and budget.memory >= reservation.size
            if has_room and not (self._passed_over or self._is_behind_a_ticket):
                self._note(reservation, None)
            else:
                self._passed_over.append(reservation)
            budget.memory -= reservation.size

    def conclude(self, spare: list[Device], *, boots_wait: bool) -> list[Device]:
        """Decide for those that were passed over. Returns which of `spare` to shut down.

        It comes after the tickets, as a free simulator is better lent than shut down.
        """
        if not self._passed_over:
            return []
        first, *later = self._passed_over
        budget, state = self._budget(), self._transaction.state
        is_alone = not any(each.is_held for each in state.reservations.values())
        victims: list[Device] = []
        if is_alone and not (spare or budget.leaving or boots_wait):
            self._note(first, None)
            if later:
                self._to_spare -= first.size
                self._passed_over = later
                return self.conclude(spare, boots_wait=boots_wait)
        elif not budget.reading:
            self._transaction.emit(Measure())
            self._note(first, "the Mac's memory is being measured")
        else:
            victims = self._victims(first, spare, is_alone=is_alone)
            self._note(first, self._why(first, makes_room=bool(victims or budget.leaving)))
        for ahead, reservation in enumerate(later, 1):
            others = f" and {ahead - 1} more" * (ahead > 1)
            self._note(reservation, f"it is in line for memory behind {first.title}{others}")
        return victims

    def _victims(self, first: Reservation, spare: list[Device], *, is_alone: bool) -> list[Device]:
        budget = self._budget()
        lacking = first.size - self._to_spare - budget.freed_by(budget.leaving)
        for count in range(len(spare) + 1):
            if budget.freed_by(spare[:count]) >= lacking:
                return spare[:count]
        # They would not be enough, and the work that is running will end by itself.
        return spare if is_alone else []

    def _why(self, reservation: Reservation, *, makes_room: bool) -> str:
        if self._is_behind_a_ticket:
            return "an earlier ticket waits for the memory to boot a simulator"
        why = why_no_memory(self._transaction.state, self._to_spare, "it", reservation.size)
        return why + "; a free simulator is shutting down" * makes_room

    def _note(self, reservation: Reservation, reason: str | None) -> None:
        noted = replace(reservation, is_held=reason is None, reason=reason)
        if noted != reservation:
            self._transaction.state.reservations[noted.id] = noted
            self._transaction.emit(ReservationsMoved())
