"""One machine's part in the fleet's one queue, as a home and as a lender."""

from collections.abc import Callable

from sim_mcp.core.model.events import Event
from sim_mcp.core.model.records import State, Ticket
from sim_mcp.fleet.model.member import Member
from sim_mcp.fleet.model.shared_tickets import SharedTickets
from sim_mcp.fleet.model.visitors import Visitors


class Queue:
    """Decides from the pool's state and what has been heard, so a repeat or a restart is harmless.

    After `wake`, after a change of the pool's state and at `due`, its owner applies the events of
    `decide`. Then, if it `has_news`, the owner stores the state and gives that to `tell`.
    """

    def __init__(
        self,
        member: Member,
        pool: Callable[[], State],
        wake: Callable[[], None],
        new_ticket: Callable[..., Ticket],
    ) -> None:
        self._own = SharedTickets(member, pool, wake)
        self._visitors = Visitors(member, pool, wake, new_ticket)
        member.on_tick.append(wake)

    @property
    def due(self) -> float:
        """On the member's clock."""
        return self._visitors.due

    def decide(self) -> list[Event]:
        return self._own.decide() + self._visitors.decide()

    def has_news(self) -> bool:
        return self._own.has_news() or self._visitors.has_news()

    def tell(self, stored: State) -> None:
        self._own.tell(stored)
        self._visitors.tell(stored)
