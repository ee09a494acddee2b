"""The state file's format, and the way from it back to a running pool.

A field added with a default keeps the version. Any other change needs a new one and a migration.
"""

from typing import Any

from msgspec import Struct, field

from sim_mcp.core.model.ownership import lose
from sim_mcp.core.model.records import (
    Creation,
    Custody,
    Device,
    Ending,
    Identity,
    Lease,
    Moment,
    Placement,
    Rules,
    State,
    Ticket,
)
from sim_mcp.core.model.transaction import GRANT_LAPSE, TICKET_LAPSE

FORMAT_VERSION = 1

_UNTOUCHED = Custody()


class SavedDevice(Struct, frozen=True):
    identity: Identity
    custody: Custody


class SavedPool(Struct, frozen=True):
    devices: tuple[SavedDevice, ...] = ()
    leases: tuple[Lease, ...] = ()
    tickets: tuple[Ticket, ...] = ()
    endings: tuple[Ending, ...] = ()
    creations: tuple[Creation, ...] = ()
    missing: dict[str, Custody] = {}
    footprints: dict[str, int] = {}
    placements: tuple[Placement, ...] = ()

    def __post_init__(self) -> None:
        held = [lease.udid for lease in self.leases]
        if len(held) != len({device.identity.udid for device in self.devices} & set(held)):
            raise ValueError("its leases do not each have a device of their own")


class UndoLog(Struct, frozen=True, omit_defaults=True):
    """What leases have left on one device. Each entry is written before the change is made."""

    launched: dict[str, str] = {}
    """The session that launched each app, by bundle id."""
    injected: tuple[str, ...] = ()
    """The apps that carry one of the daemon's libraries, and so are stopped at hand-over."""
    changed: dict[str, str] = {}
    """The former value of each setting to restore at hand-over."""
    helpers: dict[str, Any] = {}
    """By name, what a helper of the current lease needs to start again after a restart."""
    camera_apps: tuple[str, ...] = ()
    """The apps that were given a synthetic camera, which has not been stopped since."""
    leftovers: tuple[str, ...] = ()
    """What could not be undone, in words for the next holder."""
    records: dict[str, Any] = {}
    """By name, what a feature knows of the device itself. It outlasts hand-over."""


class StateFile(Struct, frozen=True):
    format: int
    pool: SavedPool = SavedPool()
    undo_logs: dict[str, UndoLog] = field(default_factory=dict, name="traces")
    news: dict[str, dict[str, Any]] = field(default_factory=dict)
    """By lease id, what its holder has yet to be told."""


def to_saved(state: State) -> SavedPool:
    leases = state.leases.values()
    # A grant that nobody has heard of yet is saved as the ticket that it came from.
    tickets = [lease.ticket for lease in leases if not lease.ready] + list(state.tickets.values())
    return SavedPool(
        devices=tuple(
            SavedDevice(device.identity, device.custody)
            for device in state.devices.values()
            if device.holder or device.custody != _UNTOUCHED
        ),
        leases=tuple(lease for lease in leases if lease.ready),
        tickets=tuple(tickets),
        endings=state.endings,
        creations=tuple(state.creations.values()),
        missing=state.missing,
        footprints=state.footprints,
        placements=tuple(state.placements.values()),
    )


def resume(saved: SavedPool, rules: Rules, now: Moment) -> State:
    """Every deadline starts afresh. Nothing is dispatched until a survey shows what is true."""
    holders = {lease.udid: lease.id for lease in saved.leases}
    devices = {}
    for device in saved.devices:
        udid, custody = device.identity.udid, device.custody
        held = udid in holders
        running = held or custody.booted_here
        devices[udid] = Device(device.identity, custody, running, holder=holders.get(udid))
    everyone = [*saved.tickets, *(lease.ticket for lease in saved.leases)]
    return State(
        rules,
        devices,
        tickets={t.id: t for t in sorted(saved.tickets, key=lambda ticket: ticket.place)},
        leases={lease.id: lease for lease in saved.leases},
        endings=saved.endings,
        creations={c.identity.name: lose(c, now.clock) for c in saved.creations},
        missing=saved.missing,
        footprints=saved.footprints,
        lapses={ticket.id: now.clock + TICKET_LAPSE for ticket in saved.tickets}
        | {x.ticket.id: now.clock + GRANT_LAPSE for x in saved.leases if x.unannounced},
        generation=max((ticket.number for ticket in everyone), default=0),
        stamp=max((ticket.stamp for ticket in everyone), default=0),
        placements={each.ticket.id: each for each in saved.placements},
    )
