"""What can be asked of the pool, and what it is told from below."""

from msgspec import Struct

from actors import Message, Request
from sim_mcp.core.model.events import ChoreRequested, Event
from sim_mcp.core.model.records import Criteria, Kind, Lease, LeaseSpec, Placement, Ticket


class TicketStatus(Struct, frozen=True):
    """Where a ticket stands. Whatever it says is on disk."""

    ticket: Ticket
    lease: Lease | None
    position: int | None
    reason: str | None
    reused: bool
    placement: Placement | None = None
    """In place of a lease, if another Mac has granted it."""


class Patience(Struct, frozen=True):
    """How long to hold a call open for a grant, in seconds."""

    in_queue: float
    while_on_its_way: float


class Acquire(Request[TicketStatus]):
    ticket: Ticket
    patience: Patience


class Poll(Request[TicketStatus]):
    ticket_id: str
    patience: Patience


class Finish(Request[tuple[str, ...]]):
    """End a ticket or its lease. Answered, with any warnings, once the device is handed on."""

    ticket_id: str
    code: str
    why: str
    only_if_waiting: bool = False


class DoChore(Request[None]):
    """A request for a chore, answered when it is done. It goes on if the asker leaves."""

    event: ChoreRequested


class Apply(Request[None]):
    """A request that is answered once the state reflects the event."""

    event: Event


class LiftQuarantine(Request[None]):
    udid: str


class Refresh(Request[None]):
    """A request that is answered when the state reflects a listing begun after it."""

    kind: Kind = "simulator"


class Admit(Request[Criteria]):
    """A request that a kind turn a caller's spec into what the scheduler can match."""

    spec: LeaseSpec


class Happened(Message):
    event: Event


class MeasureMemory(Message):
    """Notice that somebody is looking at the memory budget."""


class Rescan(Message):
    """Something suggests that a target changed outside the daemon."""

    kind: Kind = "simulator"
