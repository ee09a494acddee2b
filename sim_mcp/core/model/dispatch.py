"""The pass that ends every event: put idle devices to work, then serve the queue in order.

No claim on a device outlasts a pass. Each pass walks the queue from the oldest ticket, and each
ticket takes the best offer that is left: a free device, one on its way, or one to boot or create.
So whatever becomes free, and for whomever it was booted, it goes to the oldest ticket that it fits,
unless that one can have its exact name. Room to boot goes in the same order: a ticket that lacks it
shuts down what is free, and until it has enough no later ticket boots anything. Reservations take
their turns among the tickets. So do a fleet's visitors, but one that is not cleared only holds what
it would take.
"""

from enum import IntEnum
from functools import cached_property

from msgspec.structs import replace

from sim_mcp.base.errors import Code
from sim_mcp.core.model.boot_budget import BootBudget
from sim_mcp.core.model.events import Measure, TicketMoved
from sim_mcp.core.model.explain import why_waiting
from sim_mcp.core.model.matching import (
    beyond_repair,
    candidates,
    exact_name_is_going_idle,
    fits,
    has_exact_name,
    newest_first,
)
from sim_mcp.core.model.memory import expected_use
from sim_mcp.core.model.new_simulators import (
    assign_name,
    being_created,
    creatable,
    has_no_other_hope,
)
from sim_mcp.core.model.ownership import give_up
from sim_mcp.core.model.quota import Quota
from sim_mcp.core.model.records import Criteria, Device, Expectation, Shortage, Ticket, Turn
from sim_mcp.core.model.reservations import Admission
from sim_mcp.core.model.slim_features import lacking
from sim_mcp.core.model.transaction import Transaction
from sim_mcp.core.model.upkeep import tend


class Offer(IntEnum):
    """How soon a device could serve a ticket, from the best to the worst."""

    FREE = 0
    ON_ITS_WAY = 1
    OURS_TO_BOOT = 2
    BEING_CREATED = 3
    TO_CREATE = 4
    THEIRS_TO_BOOT = 5

    @property
    def needs_boot(self) -> bool:
        return self > Offer.ON_ITS_WAY


Option = tuple[Device, Offer]


def dispatch(transaction: Transaction) -> None:
    for udid, device in list(transaction.state.devices.items()):
        if device.identity.kind in transaction.state.surveyed:
            tend(transaction, udid)
    this_round = _Round(transaction)
    this_round.serve_queue()
    this_round.conclude_reservations()
    this_round.retire_the_unwanted()


def _offer(device: Device) -> Offer | None:
    if device.holder or device.chores or device.quarantine or device.unsettled:
        return None
    if device.custody.doomed:
        return None
    if device.work:
        return Offer.ON_ITS_WAY if device.running and device.work.kind != "shutdown" else None
    if device.running:
        return Offer.FREE if device.probed else None
    if not device.is_simulator:
        return None
    return Offer.OURS_TO_BOOT if device.custody.created_here else Offer.THEIRS_TO_BOOT


def _as_needed_by(ticket: Ticket, device: Device) -> Device:
    """A simulator that is to get services back needs the memory of a stock one."""
    if not (ticket.may_unslim and device.custody.boots_slim):
        return device
    return replace(device, custody=replace(device.custody, boots_slim=False))


def _rank(ticket: Ticket, option: Option) -> tuple[object, ...]:
    device, offer = option
    ended_at, newest = device.custody.released_at, newest_first(device.identity)
    return (
        min(offer, Offer.OURS_TO_BOOT),
        -ended_at.get(ticket.session_id, 0),
        offer,
        bool(lacking(ticket.wanted, device.custody.slimness)),
        newest[:2],
        not device.custody.created_here,
        # The one that was used last is the likeliest to be wanted back.
        device.last_lease_ended_at if device.running else 0,
        newest,
    )


class _Round:
    def __init__(self, transaction: Transaction) -> None:
        self._transaction = transaction
        self._offers: dict[str, Option] = {
            device.udid: (device, offer)
            for device in transaction.state.devices.values()
            if device.identity.kind in transaction.state.surveyed
            and (offer := _offer(device)) is not None
        } | {
            device.udid: (device, Offer.BEING_CREATED)
            for device in being_created(transaction.state)
        }
        self._expecting: dict[str, Expectation] = {}
        self._turns: dict[str, Turn] = {}
        self._shortage: Shortage | None = None
        self._quota = Quota(transaction, self._is_idle)
        self._admission = Admission(transaction, lambda: self._budget)

    @cached_property
    def _budget(self) -> BootBudget:
        return BootBudget(self._transaction.state, self._transaction.now)

    def serve_queue(self) -> None:
        transaction = self._transaction
        # Offers only dwindle, so what failed for one ticket fails for all later ones like it.
        hopeless: tuple[set[Criteria], set[Criteria]] = (set(), set())
        unwilling, reservations = [], self._admission.unserved
        claims, gates = transaction.state.claims, transaction.state.gates
        for ticket in list(transaction.state.tickets.values()):
            if ticket.is_visiting and ticket.id not in gates:
                continue
            if reservations:
                self._admission.serve_until(ticket.number, self._shortage)
            if ticket.id in claims:
                self._serve_if_free(ticket)
                continue
            if ticket.wanted not in hopeless[ticket.auto_boot]:
                if self._serve(ticket) or self._turn_away(ticket):
                    continue
                hopeless[ticket.auto_boot].add(ticket.wanted)
            if not (ticket.may_queue or ticket.matches_elsewhere):
                unwilling.append(ticket)
        transaction.emit(
            *(TicketMoved(id) for id in transaction.state.expecting if id not in self._expecting)
        )
        transaction.update(expecting=self._expecting, shortage=self._shortage, turns=self._turns)
        for ticket in unwilling:
            why = f"queue is false and none is free: {why_waiting(transaction.state, ticket)}"
            transaction.finish(ticket.id, Code.BUSY, why)

    def conclude_reservations(self) -> None:
        self._admission.serve_until(float("inf"), self._shortage)
        if self._transaction.state.reservations:
            boots_wait = any(each.lack == "reading" for each in self._expecting.values())
            for victim in self._admission.conclude(self._spares(), boots_wait=boots_wait):
                self._shut_down(victim)

    def retire_the_unwanted(self) -> None:
        transaction = self._transaction
        for device, offer in list(self._offers.values()):
            if offer is Offer.BEING_CREATED or device.work:
                continue
            if device.custody.disposable:
                self._doom(device)
            elif (
                offer is Offer.FREE
                and device.idle_until(transaction.state.rules) <= transaction.now.clock
            ):
                transaction.start_work(device.udid, "shutdown")

    def _serve(self, ticket: Ticket) -> bool:
        if not (options := self._options(ticket)):
            return False
        if len(options) > 1:
            options.sort(key=lambda option: _rank(ticket, option))
        device, offer = next(filter(self._is_within_reach, options), options[0])
        if ticket.is_visiting and self._transaction.state.gates[ticket.id] == "asking":
            return self._hold(ticket, device, offer)
        if offer is Offer.FREE:
            self._grant(ticket, device)
            return True
        if offer is Offer.TO_CREATE and (failure := self._quota.refusal(ticket)):
            give_up(self._transaction, failure, [ticket.id])
            return ticket.id not in self._transaction.state.tickets
        if offer.needs_boot and not self._make_room(ticket, device):
            return False
        self._offers.pop(device.udid, None)
        self._expecting[ticket.id] = (
            self._bring_up(ticket, device, offer)
            if offer.needs_boot
            else Expectation(device.udid, device.identity.title)
        )
        return True

    def _grant(self, ticket: Ticket, device: Device) -> None:
        del self._offers[device.udid]
        self._transaction.grant(ticket, device)

    def _serve_if_free(self, ticket: Ticket) -> None:
        """Another Mac is getting a simulator ready for it, so only a free one would be quicker."""
        if free := [option for option in self._options(ticket) if option[1] is Offer.FREE]:
            self._grant(ticket, min(free, key=lambda option: _rank(ticket, option))[0])

    def _hold(self, ticket: Ticket, device: Device, offer: Offer) -> bool:
        """Keep from later tickets the device, and the room, that a visitor would take."""
        lack = self._budget.lack(device) if offer.needs_boot else None
        if lack in ("slot", "memory", "reading"):
            if not self._make_room(ticket, device, only_ask=True):
                return False
            for spare in self._spares():
                self._offers.pop(spare.udid, None)
        if offer.needs_boot:
            self._budget.charge(device)
        if offer is Offer.TO_CREATE:
            for victim in self._quota.victims():
                self._offers.pop(victim.udid, None)
                self._quota.reserve(victim)
            self._quota.promise()
        self._offers.pop(device.udid, None)
        if lack == "reading":
            # A claim that this Mac could not keep would hold the ticket back from the others.
            self._transaction.emit(Measure())
        else:
            self._turns[ticket.id] = "warm" if offer is Offer.FREE else "cold"
        return True

    def _options(self, ticket: Ticket) -> list[Option]:
        """What it may take. A lack of room delays an exact name, and never swaps it for another."""
        state, wanted = self._transaction.state, ticket.wanted
        options = [
            (_as_needed_by(ticket, device), offer)
            for device, offer in self._offers.values()
            if (ticket.auto_boot or not offer.needs_boot) and fits(state.rules, wanted, device)
        ]
        # Without room to boot, what could be created matters only for its name.
        if ticket.auto_boot and (not self._shortage or (wanted.device and options)):
            options += [(new, Offer.TO_CREATE) for new in self._to_create(ticket, options)]
        if wanted.device:
            exact = [each for each in options if has_exact_name(wanted, each[0].identity)]
            if exact or (ticket.auto_boot and exact_name_is_going_idle(state, wanted)):
                options = exact
        return [each for each in options if not (self._shortage and each[1].needs_boot)]

    def _to_create(self, ticket: Ticket, existing: list[Option]) -> list[Device]:
        state, wanted, quota = self._transaction.state, ticket.wanted, self._quota
        failure = state.creation_failure
        resting = failure and self._transaction.now.clock < failure.retry
        if "simulator" not in state.surveyed or (resting and not has_no_other_hope(state, ticket)):
            return []
        if quota.left(eventually=True) > 0:
            return creatable(state, wanted)
        # A simulator that was kept is deleted for another only when there is no other way.
        if not existing:
            may_replace = not quota.awaits_a_match(ticket) and quota.victims()
            return creatable(state, wanted) if may_replace else []
        has_exact = any(has_exact_name(wanted, device.identity) for device, _ in existing)
        if not wanted.device or has_exact or exact_name_is_going_idle(state, wanted):
            return []
        exact = [each for each in creatable(state, wanted) if has_exact_name(wanted, each.identity)]
        return exact if exact and quota.victims() else []

    def _is_within_reach(self, option: Option) -> bool:
        device, offer = option
        return not offer.needs_boot or self._budget.lack(device) not in ("slot", "memory")

    def _bring_up(self, ticket: Ticket, device: Device, offer: Offer) -> Expectation:
        """Take the next step towards a boot that has been given room."""
        transaction, lack = self._transaction, self._budget.lack(device)
        if offer is Offer.TO_CREATE and not self._free_quota(ticket):
            lack = "reading"
        self._budget.charge(device)
        if lack == "reading":
            transaction.emit(Measure())
            # The reading may show that these have to go, so no later ticket gets them yet.
            for spare in self._spares():
                if spare.udid in self._offers:
                    self._offers[spare.udid] = (spare, Offer.ON_ITS_WAY)
        if offer is Offer.TO_CREATE:
            if lack in (None, "other_boots") and self._quota.left() > 0:
                secret = f"{ticket.id} {transaction.now.clock} {transaction.next_generation()}"
                device = assign_name(transaction.state, device, secret)
                transaction.start_creation(device)
            else:
                self._quota.promise()
                lack = lack or "quota"
        elif offer is not Offer.BEING_CREATED and not lack:
            transaction.remember(device.udid, boots_slim=device.custody.boots_slim)
            transaction.start_work(device.udid, "boot")
        return Expectation(device.udid, device.identity.title, lack)

    def _make_room(self, ticket: Ticket, device: Device, *, only_ask: bool = False) -> bool:
        """See to it that it can boot soon, if shutting down free simulators can do that."""
        state = self._transaction.state
        devices, cap = state.devices.values(), state.rules.max_booted
        is_futile = 0 < cap <= sum(each.belongs_to_person for each in devices)
        # It may take several, and they may come free one at a time.
        while (lack := self._budget.lack(device, eventually=True)) in ("slot", "memory"):
            if is_futile or not (spares := self._spares()):
                needed = expected_use(state, device)
                self._shortage = Shortage(lack, needed, self._budget.memory, ticket.id)
                return False
            if only_ask:
                break
            self._shut_down(spares[0])
        return True

    def _shut_down(self, spare: Device) -> None:
        self._offers.pop(spare.udid, None)
        self._budget.count_on_leaving(spare)
        self._transaction.start_work(spare.udid, "shutdown")

    def _free_quota(self, ticket: Ticket) -> bool:
        """Free a place for a new simulator, or return false if that must wait for a reading."""
        victims, reading = self._quota.victims(), self._quota.reading_for(ticket)
        for victim in victims:
            if reading:
                self._doom(victim)
            else:
                self._offers.pop(victim.udid, None)
                self._quota.reserve(victim)
        return bool(reading or not victims)

    def _doom(self, device: Device) -> None:
        self._offers.pop(device.udid, None)
        self._budget.count_on_leaving(device)
        self._transaction.remember(device.udid, doomed=True)
        tend(self._transaction, device.udid)

    def _is_idle(self, device: Device) -> bool:
        """Whether the daemon may do as it likes with it, and no earlier ticket counts on it."""
        if device.belongs_to_person or device.work or device.chores or device.custody.doomed:
            return False
        if device.quarantine:
            return not device.is_stuck
        _, offer = self._offers.get(device.udid, (None, None))
        return offer in (Offer.FREE, Offer.OURS_TO_BOOT)

    def _spares(self) -> list[Device]:
        """The simulators that may be shut down to make room, in the order in which they go."""
        devices = self._transaction.state.devices.values()
        spares = [each for each in devices if each.counts_against_cap and self._is_idle(each)]
        return sorted(spares, key=lambda each: (not each.quarantine, each.idle_since))

    def _turn_away(self, ticket: Ticket) -> bool:
        """End a ticket that could be met only by rebooting a simulator of the person's."""
        state = self._transaction.state
        matches = candidates(state, ticket.wanted) if ticket.wanted.requires else []
        if not matches or not all(beyond_repair(ticket.wanted, device) for device in matches):
            return False
        if ticket.matches_elsewhere or creatable(state, ticket.wanted):
            return False
        why = (
            f"{why_waiting(state, ticket)}, so it is not rebooted unasked. If the user agrees, "
            'call sim_slim with mode="off" and noReboot=false'
        )
        self._transaction.finish(ticket.id, Code.FEATURES_OFF, why)
        return True
