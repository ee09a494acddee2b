"""What can happen to the pool, and what the scheduler asks for in return."""

from msgspec import Struct

from sim_mcp.base.errors import Failure
from sim_mcp.core.model.records import (
    Chore,
    Ending,
    Gate,
    Identity,
    Kind,
    Lease,
    ListedTarget,
    MemoryReading,
    Placement,
    Slimness,
    Ticket,
)


class Requested(Struct, frozen=True):
    ticket: Ticket


class Polled(Struct, frozen=True):
    ticket_id: str
    holding: float
    """How long the poll may stay open, in seconds."""


class Announcing(Struct, frozen=True):
    """The event that an answer is about to carry this lease's id."""

    lease_id: str


class Collected(Struct, frozen=True):
    """The event that the holder has been told its lease id."""

    ticket_id: str


class Finished(Struct, frozen=True):
    """The ticket, or the lease that it became, is over."""

    ticket_id: str
    code: str
    why: str


class Surveyed(Struct, frozen=True):
    listed_targets: tuple[ListedTarget, ...]
    generation: int
    """The state's generation when the listing began."""
    kind: Kind = "simulator"
    departure: str = "its simulator was deleted"
    """Why a lease ends whose target is not among them."""
    models: tuple[Identity, ...] = ()
    """What could be created."""


class WorkDone(Struct, frozen=True):
    udid: str
    generation: int
    slimness: Slimness | None = None
    """As just read, if it was."""
    warnings: tuple[str, ...] = ()
    found_running: bool = False
    """A boot found that somebody else had got there first."""


class WorkFailed(Struct, frozen=True):
    udid: str
    generation: int
    failure: Failure


class Created(Struct, frozen=True):
    name: str
    udid: str


class CreationFailed(Struct, frozen=True):
    name: str
    failure: Failure
    attempted: bool
    """Whether simctl was started, and so may have made one after all."""


class Measured(Struct, frozen=True):
    reading: MemoryReading


class ReservationRequested(Struct, frozen=True):
    id: str
    title: str
    size: int


class ReservationEnded(Struct, frozen=True):
    """The event that its holder has left, whether or not it was admitted."""

    id: str


class ChoreRequested(Struct, frozen=True):
    udid: str
    chore: Chore
    lease_id: str | None = None
    force: bool = False


class QuarantineLifted(Struct, frozen=True):
    udid: str


class Ticked(Struct, frozen=True):
    pass


class Claimed(Struct, frozen=True):
    """The event that the claims on shared tickets, or the highest stamp heard of, have changed."""

    claims: dict[str, str]
    stamp: int


class Placed(Struct, frozen=True):
    """The event that another Mac's grant is accepted, if its ticket still waits."""

    placement: Placement


class PlacementEnded(Struct, frozen=True):
    ticket_id: str
    code: str
    why: str


class Visited(Struct, frozen=True):
    """The event that other machines' tickets come or go, and what each may do from now on."""

    arrivals: tuple[Ticket, ...]
    departures: tuple[str, ...]
    gates: dict[str, Gate]


class Accepted(Struct, frozen=True):
    """The event that a visitor's home has accepted this Mac's grant."""

    ticket_id: str


FleetEvent = Claimed | Placed | PlacementEnded | Visited | Accepted

Event = (
    Requested
    | Polled
    | Announcing
    | Collected
    | Finished
    | Surveyed
    | WorkDone
    | WorkFailed
    | Created
    | CreationFailed
    | Measured
    | ReservationRequested
    | ReservationEnded
    | ChoreRequested
    | QuarantineLifted
    | Ticked
    | FleetEvent
)


class Save(Struct, frozen=True):
    """Something changed that must survive a restart."""


class Survey(Struct, frozen=True):
    """An order to list the targets again."""

    kind: Kind


class Measure(Struct, frozen=True):
    """A boot or a reservation waits for a reading of the Mac's memory."""


class Create(Struct, frozen=True):
    """An order to create a simulator, once the state is on disk."""

    identity: Identity


class Reassign(Struct, frozen=True):
    """Notice that a device's work or holder changed, or that it left the pool."""

    udid: str


class TicketMoved(Struct, frozen=True):
    """Notice that whoever waits on this ticket may now have an answer."""

    ticket_id: str


class ReservationsMoved(Struct, frozen=True):
    """Notice that a reservation has been admitted, or waits for another reason."""


class LeaseOpened(Struct, frozen=True):
    lease: Lease


class LeaseClosed(Struct, frozen=True):
    """Notice that a lease has ended, or become a ticket again before its holder heard of it."""

    ending: Ending


class ChoreEnded(Struct, frozen=True):
    chore_id: str
    failure: Failure | None = None


Effect = (
    Save
    | Survey
    | Measure
    | Create
    | Reassign
    | TicketMoved
    | ReservationsMoved
    | LeaseOpened
    | LeaseClosed
    | ChoreEnded
)
