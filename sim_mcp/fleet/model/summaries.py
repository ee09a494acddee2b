"""What a beat says of its sender's pool. Every machine hears it, so it holds no secret."""

from typing import Annotated, Self

from msgspec import Meta, Struct

from sim_mcp.core.model.explain import device_status
from sim_mcp.core.model.records import Criteria, State, Ticket

Stamp = Annotated[int, Meta(le=2**62)]


class Waiting(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A shared ticket, as its home lists it."""

    handle: Annotated[str, Meta(pattern=r"\A[0-9a-f]{8}\Z")]
    """It will name the lease's log."""
    stamp: Stamp
    created_at: float
    session_id: str
    client: str
    task: str | None = None
    wanted: Criteria = Criteria()
    ttl: Annotated[float, Meta(gt=0)]
    auto_boot: bool = True
    slim: bool | None = None
    slim_except: tuple[str, ...] = ()
    stream: bool = False
    is_for_the_daemon: bool = False
    claimed_by: str | None = None

    @classmethod
    def of(cls, ticket: Ticket, claimed_by: str | None) -> Self:
        names = (name for name in cls.__struct_fields__ if name != "claimed_by")
        return cls(**{name: getattr(ticket, name) for name in names}, claimed_by=claimed_by)


class Holding(Struct, frozen=True):
    handle: str
    session_id: str
    simulator: str


class Load(Struct, frozen=True):
    """How busy a lender is."""

    total: int
    booted: int
    free: int
    waiting: int
    leases: tuple[Holding, ...]

    @classmethod
    def of(cls, state: State) -> Self:
        simulators = [device for device in state.devices.values() if device.is_simulator]
        held = ((state.holder_of(device), device.identity.title) for device in simulators)
        return cls(
            len(simulators),
            state.booted,
            sum(device_status(state, device) == "free" for device in simulators),
            len(state.tickets),
            tuple(Holding(x.handle, x.ticket.session_id, title) for x, title in held if x),
        )
