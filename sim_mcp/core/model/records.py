"""What the pool knows. Every record is immutable, so a state can be kept while the next is made.

Fields that end in `_at` are wall-clock seconds, for people. Deadlines are on the monotonic clock.
"""

from collections.abc import Iterator
from operator import attrgetter
from typing import Literal, Self

from msgspec import Struct, field

from sim_mcp.base.settings import Settings, SlimPolicy

Kind = Literal["simulator", "device", "mac", "harness"]
WorkKind = Literal["boot", "probe", "prepare", "drain", "shutdown", "slim", "call", "delete"]
ChoreKind = Literal["boot", "shutdown", "slim", "call", "delete"]
Lack = Literal["slot", "memory", "reading", "other_boots", "quota"]
"""What a boot waits for: a slot under the cap, memory or a reading of it, the end of another boot,
or the deletion that lets one more simulator be created."""
Gate = Literal["asking", "cleared"]
"""What a visitor may do when its turn comes: hold a device while its home is asked, or take it."""
Turn = Literal["warm", "cold"]
"""Whether the device that is held for a visitor could be granted at once."""
Pressure = Literal["normal", "warning", "critical"]

CREATED_MARK = " (sim-mcp "
FOR_THE_DAEMON = "spread-"
"""How the request_id starts of a ticket that the daemon took for a session's work."""


class Moment(Struct, frozen=True):
    clock: float
    wall: float


class Rules(Struct, frozen=True):
    max_booted: int = 0
    """0 for no cap."""
    adopt: bool = False
    exclude: frozenset[str] = frozenset()
    """Names and UDIDs, case-folded."""
    slim: SlimPolicy = "created"
    max_created: int = 0
    idle_shutdown: float = 0
    """In seconds, or 0 for never."""
    memory_budget: int = 0
    """In bytes, or 0 to go by what the Mac reports."""

    @classmethod
    def of(cls, settings: Settings) -> Self:
        exclude = frozenset(name.casefold() for name in settings.exclude)
        memory_budget = int(settings.memory_gb * 2**30)
        limits = settings.max_created, settings.idle_shutdown_ms / 1000, memory_budget
        return cls(settings.max_sims, settings.adopt, exclude, settings.slim, *limits)


class Identity(Struct, frozen=True):
    """What a target is: a simulator, a phone or an app."""

    udid: str
    """Unique across kinds."""
    name: str
    platform: str
    os_version: str
    """Whole numbers between dots, or empty."""
    device_type: str
    kind: Kind = "simulator"
    runtime: str = ""
    """The identifier of a simulator's runtime."""

    @property
    def title(self) -> str:
        return f"{self.name} ({f'{self.platform} {self.os_version}'.strip()})"

    @property
    def plain_name(self) -> str:
        """The name without the daemon's mark, which proves no ownership."""
        return self.name.partition(CREATED_MARK)[0]

    @property
    def is_iphone(self) -> bool:
        # The name is the person's to change; the type is not.
        return "iPhone" in (self.device_type or self.name)


class ListedTarget(Struct, frozen=True):
    """One row of the inventory."""

    identity: Identity
    state: str
    boot_stamp: str | None = None
    """Differs from one boot to the next."""


class Criteria(Struct, frozen=True, omit_defaults=True, cache_hash=True):
    udid: str | None = None
    device: str | None = None
    os_version: str | None = None
    platform: str | None = None
    requires: tuple[str, ...] = ()
    """Features that slimming must not have switched off."""
    kind: Kind = "simulator"
    fresh: bool = False
    whole_name: bool = False
    """Whether `device` is all of a name, so that a longer one will not do instead."""


class LeaseSpec(Struct, frozen=True):
    """A request as its caller put it."""

    wanted: Criteria
    bundle_id: str | None = None
    app_name: str | None = None
    url: str | None = None
    path: str | None = None
    args: tuple[str, ...] = ()
    env: dict[str, str] = {}


class Ticket(Struct, frozen=True, kw_only=True):
    """A request for a simulator. Every lease begins as one, however short its wait."""

    id: str
    lease_id: str
    """The id that its lease will have. Both ids are secrets."""
    handle: str
    """The public name of the ticket, and later of its lease."""
    number: int = 0
    """Its rank in the order of arrival."""
    created_at: float = 0
    session_id: str
    client: str = "unknown"
    task: str | None = None
    request_id: str | None = None
    wanted: Criteria = Criteria()
    ttl: float
    auto_boot: bool = True
    may_queue: bool = True
    slim: bool | None = None
    slim_except: tuple[str, ...] = ()
    stream: bool = False
    borrower: str | None = None
    """The other machine that asked, and that alone may use it."""
    stamp: int = 0
    """Its place in a fleet's one queue: microseconds, but later than every stamp seen before."""
    is_shared: bool = False
    """Whether other Macs are offered it too."""
    matches_elsewhere: bool = False
    """Whether one of them had a match, so that it may wait even if this Mac cannot serve it."""
    is_visiting: bool = False
    """Whether it stands for a shared ticket of `borrower`, which has accepted no grant of ours."""

    @property
    def place(self) -> tuple[int, int]:
        """What the queue is sorted by."""
        return self.stamp, self.number

    @property
    def is_for_the_daemon(self) -> bool:
        return (self.request_id or "").startswith(FOR_THE_DAEMON)

    def is_resumable_by(self, session_id: str) -> bool:
        return self.session_id == session_id and not self.is_for_the_daemon

    @property
    def may_unslim(self) -> bool:
        return self.slim is False or bool(self.slim_except or self.wanted.requires)


class Lease(Struct, frozen=True):
    ticket: Ticket
    udid: str
    granted_at: float
    ready: bool = False
    """False while the simulator is being prepared. The holder hears of it only after that."""
    unannounced: bool = False
    """No answer has carried its id yet, so even after a restart it is a grant that may lapse."""
    warnings: tuple[str, ...] = ()

    @property
    def id(self) -> str:
        return self.ticket.lease_id

    @property
    def handle(self) -> str:
        return self.ticket.handle

    @property
    def kind(self) -> Kind:
        return self.ticket.wanted.kind


class Placement(Struct, frozen=True):
    """Another Mac's grant for a shared ticket, kept for as long as that Mac's lease lasts."""

    ticket: Ticket
    host: str
    ticket_id: str
    """As that Mac knows it, like the next."""
    lease_id: str
    simulator: Identity
    is_collected: bool = False
    is_wanted: bool = True
    """False once the ticket has ended here, until that Mac confirms the release."""


class Ending(Struct, frozen=True):
    """How a ticket or its lease ended, kept so that a late caller can be told."""

    ticket_id: str
    lease_id: str
    handle: str
    session_id: str
    ended_at: float
    code: str
    why: str
    """Completes the sentence "it ended because ..."."""
    udid: str | None = None
    granted_at: float | None = None
    client: str = "unknown"
    task: str | None = None
    device: str | None = None
    """Its title, as the device itself may be deleted."""


class Slimness(Struct, frozen=True):
    disabled: int
    total: int
    features_off: tuple[str, ...] = ()
    lasts: bool = True
    """Whether it outlasts a reboot, as it does from iOS 18.5."""


class SlimOrder(Struct, frozen=True):
    on: bool
    keep: tuple[str, ...] = ()
    """Categories of services to leave running."""
    may_reboot: bool = False


class Chore(Struct, frozen=True):
    """Something that a caller asked to have done to one device. It goes ahead of the queue."""

    id: str
    kind: ChoreKind
    """A `call` is a tool call on a device that nobody holds."""
    slim: SlimOrder | None = None


class Work(Struct, frozen=True):
    """What a device's actor is doing. Each kind can safely be done again after a crash."""

    kind: WorkKind
    generation: int
    slim: SlimOrder | None = None
    chore_id: str | None = None
    may_restore: bool = False
    """Whether it may reboot the device to bring back features that the lease requires."""

    @property
    def switches_power(self) -> bool:
        may_reboot = self.may_restore or bool(self.slim and self.slim.may_reboot)
        return may_reboot or self.kind in ("boot", "shutdown", "delete")

    @property
    def may_unslim(self) -> bool:
        return self.may_restore or bool(self.slim and not self.slim.on)


class Quarantine(Struct, frozen=True):
    during: WorkKind
    problem: str
    retry: float


class Custody(Struct, frozen=True, omit_defaults=True):
    """What must be remembered about a device across restarts."""

    booted_here: bool = False
    created_here: bool = False
    boot_stamp: str | None = None
    undrained: bool = False
    """A lease has ended, and its actor is not yet known to be gone."""
    slimness: Slimness | None = None
    """While it runs."""
    boots_slim: bool = False
    disposable: bool = False
    """Created for one fresh lease."""
    doomed: bool = False
    """To be deleted, and never lent again."""
    released_at: dict[str, float] = field(default_factory=dict, name="visits")
    """When each of the last few sessions to hold it gave it back, on the wall clock."""


class Creation(Struct, frozen=True):
    """A simulator that has been ordered. Its name stands for its UDID."""

    identity: Identity
    custody: Custody
    lost_until: float | None = None
    """Set once no answer can come: until when listings are searched for it."""


class CreationFailure(Struct, frozen=True):
    """Why the last creation failed."""

    problem: str
    retry: float


class MemoryReading(Struct, frozen=True):
    """The Mac's memory and disk, in bytes."""

    generation: int
    """The state's generation when the measuring began."""
    taken: Moment
    total: int = 0
    available: int = 0
    footprints: dict[str, int] = {}
    """By UDID."""
    problem: str | None = None
    free_disk: int | None = None
    pressure: Pressure | None = None


class Reservation(Struct, frozen=True):
    """Memory for heavy work other than a boot, such as a build. It is never stored."""

    id: str
    title: str
    size: int
    number: int
    """Its rank in the order of arrival, which it shares with the tickets."""
    is_held: bool = False
    reason: str | None = None
    """Why it waits."""


class Expectation(Struct, frozen=True):
    """The device that is on its way to a ticket. It may not exist yet."""

    udid: str
    title: str
    lack: Lack | None = None


class Shortage(Struct, frozen=True):
    lack: Lack
    needed: int
    """The memory that the boot is expected to take."""
    to_spare: float
    ticket_id: str | None = None


class Device(Struct, frozen=True):
    identity: Identity
    custody: Custody = Custody()
    running: bool = False
    """Booted or booting. Of other kinds than simulators: present."""
    unsettled: bool = False
    """In a state such as "Shutting Down", from which it cannot be booted."""
    probed: bool = False
    unused: bool = False
    """Booted for the queue and never lent, so a reboot would disturb nobody."""
    holder: str | None = None
    work: Work | None = None
    chores: tuple[Chore, ...] = ()
    quarantine: Quarantine | None = None
    strikes: int = 0
    switched: int = 0
    """The generation at which the daemon last switched it. An older survey is out of date."""
    idle_since: float = 0

    @property
    def udid(self) -> str:
        return self.identity.udid

    @property
    def is_simulator(self) -> bool:
        return self.identity.kind == "simulator"

    @property
    def counts_against_cap(self) -> bool:
        return self.running and self.is_simulator

    @property
    def belongs_to_person(self) -> bool:
        """Whether it is a simulator that somebody else booted."""
        return self.counts_against_cap and not self.custody.booted_here

    @property
    def is_starting(self) -> bool:
        # After a restart, a boot that is still under way is followed by a probe.
        kinds = ("boot",) if self.quarantine else ("boot", "probe")
        return bool(self.work and self.work.kind in kinds and self.custody.booted_here)

    @property
    def is_stuck(self) -> bool:
        """Whether the daemon can neither lend it nor count on getting rid of it."""
        if not self.quarantine:
            return False
        return self.custody.undrained or self.quarantine.during in ("shutdown", "delete")

    @property
    def is_leaving(self) -> bool:
        if self.custody.doomed:
            return not (self.is_stuck or self.belongs_to_person)
        return bool(self.work and self.work.kind == "shutdown")

    @property
    def is_going_idle(self) -> bool:
        """Whether it is being shut down, and nothing else is in store for it."""
        return self.is_leaving and not (self.custody.doomed or self.chores or self.holder)

    @property
    def last_lease_ended_at(self) -> float:
        return max(self.custody.released_at.values(), default=0)

    def idle_until(self, rules: Rules) -> float:
        """When it is shut down, if it stays free."""
        if rules.idle_shutdown and self.custody.booted_here:
            return self.idle_since + rules.idle_shutdown
        return float("inf")


class State(Struct, frozen=True):
    rules: Rules
    devices: dict[str, Device] = {}
    tickets: dict[str, Ticket] = {}
    """The queue, oldest first."""
    leases: dict[str, Lease] = {}
    endings: tuple[Ending, ...] = ()
    lapses: dict[str, float] = {}
    """By ticket id: when a ticket that is not polled, or a grant that is not collected, ends."""
    expecting: dict[str, Expectation] = {}
    """By ticket id. Each dispatch works this out anew, and the shortage too."""
    shortage: Shortage | None = None
    """Why the oldest ticket that needs a boot cannot have one."""
    models: dict[str, tuple[Identity, ...]] = {}
    """What Xcode could create, by the type's case-folded name."""
    creations: dict[str, Creation] = {}
    """By name."""
    creation_failure: CreationFailure | None = None
    missing: dict[str, Custody] = {}
    """By UDID: simulators that the daemon created and that are no longer listed."""
    reservations: dict[str, Reservation] = {}
    """Oldest first."""
    reading: MemoryReading | None = None
    footprints: dict[str, int] = {}
    """The memory that each sort of simulator has been seen to use."""
    generation: int = 0
    switched: int = 0
    """The generation at which the daemon last switched any device, or a reservation ended."""
    surveyed: frozenset[Kind] = frozenset()
    """The kinds that have been listed since the start. No other is dispatched."""
    stamp: int = 0
    """The highest that has been given or seen."""
    claims: dict[str, str] = {}
    """By ticket id: the Mac that is getting a simulator ready for a shared ticket."""
    placements: dict[str, Placement] = {}
    """By ticket id."""
    gates: dict[str, Gate] = {}
    """By ticket id. A visitor that has none is passed over."""
    turns: dict[str, Turn] = {}
    """By ticket id: the visitors for which a device is held. Each dispatch works this out anew."""

    def placement_for(self, ticket_id: str) -> Placement | None:
        placement = self.placements.get(ticket_id)
        return placement if placement and placement.is_wanted else None

    def lease_for(self, ticket_id: str) -> Lease | None:
        return next((x for x in self.leases.values() if x.ticket.id == ticket_id), None)

    def requests(self) -> Iterator[Ticket]:
        """Every live ticket, those that have become leases first."""
        yield from (lease.ticket for lease in self.leases.values())
        yield from (each.ticket for each in self.placements.values() if each.is_wanted)
        yield from self.tickets.values()

    def earlier_request(self, retry: Ticket) -> Ticket | None:
        """The live ticket that this one repeats."""
        if not retry.request_id:
            return None
        key = attrgetter("session_id", "request_id", "borrower")
        return next((t for t in self.requests() if key(t) == key(retry)), None)

    def request(self, ticket_id: str) -> Ticket | None:
        grant = self.lease_for(ticket_id) or self.placement_for(ticket_id)
        return grant.ticket if grant else self.tickets.get(ticket_id)

    def holder_of(self, device: Device) -> Lease | None:
        return self.leases[device.holder] if device.holder else None

    def ending_of(self, secret: str) -> Ending | None:
        return next((e for e in self.endings if secret in (e.ticket_id, e.lease_id)), None)

    @property
    def booted(self) -> int:
        return sum(device.counts_against_cap for device in self.devices.values())
