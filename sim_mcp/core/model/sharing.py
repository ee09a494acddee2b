"""The scheduler's part in a fleet's one queue. `sim_mcp.fleet.model` does the talking.

A shared ticket ends its wait in one step of its home's scheduler, by a grant or by a placement, so
it has exactly one. On other Macs it waits as a visitor, which takes nothing until it is cleared.
"""

from typing import assert_never

from msgspec.structs import replace

from sim_mcp.core.model import events
from sim_mcp.core.model.records import Placement, Ticket
from sim_mcp.core.model.transaction import Transaction

NEVER = float("inf")
DECLINED = "declined"


def apply(transaction: Transaction, event: events.FleetEvent) -> None:
    match event:
        case events.Claimed(claims, stamp):
            former = transaction.state.claims
            transaction.update(claims=claims, stamp=max(transaction.state.stamp, stamp))
            transaction.emit(*map(events.TicketMoved, former | claims))
        case events.Placed(placement):
            _place(transaction, placement)
        case events.PlacementEnded(ticket_id, code, why):
            transaction.finish(ticket_id, code, why)
            placements = transaction.state.placements
            transaction.update(placements={k: v for k, v in placements.items() if k != ticket_id})
            transaction.emit(events.Save())
        case events.Visited(arrivals, departures, gates):
            for ticket_id in departures:
                _withdraw(transaction, ticket_id)
            for ticket in arrivals:
                transaction.queue(replace(ticket, number=transaction.next_generation()))
                # It stays for as long as its home lists it.
                transaction.state.lapses[ticket.id] = NEVER
            transaction.update(gates=gates)
        case events.Accepted(ticket_id):
            _settle(transaction, ticket_id)
        case _:
            assert_never(event)


def _place(transaction: Transaction, placement: Placement) -> None:
    state, ticket_id = transaction.state, placement.ticket.id
    if state.tickets.pop(ticket_id, None):
        # From here on it is the other Mac that lets an uncollected grant lapse.
        state.lapses[ticket_id] = NEVER
        transaction.update(placements=state.placements | {ticket_id: placement})
        transaction.emit(events.Save(), events.TicketMoved(ticket_id))


def _withdraw(transaction: Transaction, ticket_id: str) -> None:
    if transaction.state.tickets.pop(ticket_id, None):
        del transaction.state.lapses[ticket_id]
    else:
        transaction.finish(ticket_id, DECLINED, "the machine that asked did not take it")


def _settle(transaction: Transaction, ticket_id: str) -> None:
    """Make a visitor this Mac's own, as if it had been asked for by name."""

    def settled(ticket: Ticket) -> Ticket:
        return replace(ticket, is_visiting=False)

    state = transaction.state
    if lease := state.lease_for(ticket_id):
        state.leases[lease.id] = replace(lease, ticket=settled(lease.ticket))
    elif ticket := state.tickets.get(ticket_id):
        state.tickets[ticket_id] = settled(ticket)
    transaction.emit(events.Save())
