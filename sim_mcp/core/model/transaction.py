"""The next state while it is being made, and the few changes that all events are built from.

Each change records its own effects, so that no path can end a lease and forget to close it, or
start work and forget to tell the device's actor.
"""

from typing import Any

from msgspec.structs import replace

from sim_mcp.base.errors import Failure
from sim_mcp.core.model.events import (
    ChoreEnded,
    Create,
    Effect,
    LeaseClosed,
    Reassign,
    Save,
    TicketMoved,
)
from sim_mcp.core.model.records import (
    Creation,
    Device,
    Ending,
    Lease,
    Moment,
    SlimOrder,
    State,
    Ticket,
    Work,
    WorkKind,
)
from sim_mcp.core.model.slim_features import categories_of, needs

TICKET_LAPSE = 600
GRANT_LAPSE = 300
ENDINGS_KEPT = 200
RELEASES_KEPT = 16


class Transaction:
    """The next state while one event changes it, and the effects that this has."""

    def __init__(self, state: State, now: Moment) -> None:
        self.now = now
        self.state = replace(
            state,
            devices=state.devices.copy(),
            tickets=state.tickets.copy(),
            leases=state.leases.copy(),
            lapses=state.lapses.copy(),
            creations=state.creations.copy(),
            reservations=state.reservations.copy(),
        )
        self.effects: list[Effect] = []

    def emit(self, *effects: Effect) -> None:
        self.effects += effects

    def update(self, **changes: Any) -> None:
        self.state = replace(self.state, **changes)

    def next_generation(self) -> int:
        self.update(generation=self.state.generation + 1)
        return self.state.generation

    def change(self, udid: str, **changes: Any) -> Device:
        device = self.state.devices[udid] = replace(self.state.devices[udid], **changes)
        return device

    def remember(self, udid: str, **changes: Any) -> None:
        before = self.state.devices[udid].custody
        if (custody := replace(before, **changes)) != before:
            self.change(udid, custody=custody)
            self.emit(Save())

    def start_work(
        self,
        udid: str,
        kind: WorkKind,
        slim: SlimOrder | None = None,
        chore_id: str | None = None,
        *,
        may_restore: bool = False,
    ) -> None:
        assert self.state.devices[udid].work is None
        work = Work(kind, self.next_generation(), slim, chore_id, may_restore)
        self.change(udid, work=work)
        if work.may_unslim:
            self.remember(udid, boots_slim=False)
        if kind == "boot":
            self.change(udid, running=True, probed=False, unused=chore_id is None)
            self.remember(udid, booted_here=True, boot_stamp=None)
        self.emit(Reassign(udid))

    def start_creation(self, device_to_create: Device) -> None:
        self.state.creations[device_to_create.identity.name] = Creation(
            device_to_create.identity, device_to_create.custody
        )
        self.emit(Save(), Create(device_to_create.identity))

    def mark_off(self, udid: str) -> None:
        self.change(udid, running=False, probed=False, unused=False)
        self.emit(Reassign(udid))
        self.remember(udid, booted_here=False, boot_stamp=None, slimness=None)

    def end_chore(self, udid: str, failure: Failure | None = None) -> None:
        chore, *rest = self.state.devices[udid].chores
        self.change(udid, chores=tuple(rest))
        self.emit(ChoreEnded(chore.id, failure))

    def grant(self, ticket: Ticket, device: Device) -> None:
        del self.state.tickets[ticket.id]
        self.state.leases[ticket.lease_id] = Lease(ticket, device.udid, self.now.wall)
        slim = self._slim_order(ticket, device)
        may_restore = bool(needs(ticket, device).requires) and not device.belongs_to_person
        self.change(device.udid, holder=ticket.lease_id, unused=False)
        self.start_work(device.udid, "prepare", slim, may_restore=may_restore)
        self.emit(TicketMoved(ticket.id))

    def _slim_order(self, ticket: Ticket, device: Device) -> SlimOrder | None:
        custody, policy = device.custody, self.state.rules.slim
        by_default = policy == "all" or (policy == "created" and custody.created_here)
        if device.is_simulator and (by_default if ticket.slim is None else ticket.slim):
            keep = ticket.slim_except + categories_of(ticket.wanted.requires)
            return SlimOrder(True, tuple(dict.fromkeys(keep)), device.unused)
        is_slim = custody.slimness and custody.slimness.disabled
        if ticket.slim is False and is_slim and custody.created_here and custody.booted_here:
            return SlimOrder(False, may_reboot=True)
        return None

    def finish(self, ticket_id: str, code: str, why: str) -> None:
        """End a ticket, or the lease that it became."""
        if not (ticket := self.state.request(ticket_id)):
            return
        lease = self.state.lease_for(ticket_id)
        self.state.tickets.pop(ticket_id, None)
        ending = self._ending(ticket, code, why)
        if placement := self.state.placement_for(ticket_id):
            ending = replace(ending, udid=placement.simulator.udid)
            self.change_placement(ticket_id, is_wanted=False)
        if lease:
            title = self.state.devices[lease.udid].identity.title
            ending = replace(ending, udid=lease.udid, granted_at=lease.granted_at, device=title)
            self._vacate(lease)
            self.emit(LeaseClosed(ending))
        self.state.lapses.pop(ticket_id, None)
        self.update(endings=(*self.state.endings, ending)[-ENDINGS_KEPT:])
        self.emit(TicketMoved(ticket_id), Save())

    def evict(self, lease: Lease, code: str, why: str) -> None:
        """Take a device from its holder. One who has not heard of the grant keeps its place."""
        if lease.ticket.id not in self.state.lapses:
            self.finish(lease.ticket.id, code, why)
            return
        self._vacate(lease)
        if lease.ready:
            self.state.lapses[lease.ticket.id] = self.now.clock + TICKET_LAPSE
            self.emit(LeaseClosed(self._ending(lease.ticket, code, why)), Save())
        self.queue(lease.ticket)
        self.emit(TicketMoved(lease.ticket.id))

    def queue(self, ticket: Ticket) -> None:
        """Put a ticket in its place, which need not be the last."""
        queue = sorted([ticket, *self.state.tickets.values()], key=lambda each: each.place)
        tickets = {each.id: each for each in queue}
        self.update(tickets=tickets, stamp=max(self.state.stamp, ticket.stamp))

    def change_placement(self, ticket_id: str, **changes: Any) -> None:
        if before := self.state.placements.get(ticket_id):
            self.update(placements=self.state.placements | {ticket_id: replace(before, **changes)})
            self.emit(Save())

    def _ending(self, ticket: Ticket, code: str, why: str) -> Ending:
        return Ending(
            ticket_id=ticket.id,
            lease_id=ticket.lease_id,
            handle=ticket.handle,
            session_id=ticket.session_id,
            ended_at=self.now.wall,
            code=code,
            why=why,
            client=ticket.client,
            task=ticket.task,
        )

    def _vacate(self, lease: Lease) -> None:
        del self.state.leases[lease.id]
        device = self.change(lease.udid, holder=None)
        if device.custody.disposable:
            self.remember(lease.udid, doomed=True)
        elif device.is_simulator and lease.ready:
            released_at = device.custody.released_at | {lease.ticket.session_id: self.now.wall}
            latest = sorted(released_at.items(), key=lambda item: item[1])[-RELEASES_KEPT:]
            self.remember(lease.udid, released_at=dict(latest))
        # Newer Xcodes stamp a device's last use, which the holder may have moved.
        self.remember(lease.udid, undrained=True, boot_stamp=None)
        self.emit(Reassign(lease.udid))
