"""The home's half of the fleet's queue: it alone decides which Mac serves one of its tickets.

It lists its waiting tickets in each beat, and agrees to the first claim on each, with a token. It
accepts an offer only under a token that still stands, and a refusal voids the token for good, as
does a restart. So no repeat of an offer that was refused, and so released, is ever accepted.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count
from typing import Any

from sim_mcp.base.errors import Code
from sim_mcp.core.model import events
from sim_mcp.core.model.explain import why_waiting
from sim_mcp.core.model.records import Placement, State, Ticket
from sim_mcp.core.model.transaction import GRANT_LAPSE
from sim_mcp.fleet.model.member import Member
from sim_mcp.fleet.model.summaries import Waiting
from sim_mcp.fleet.model.wire import Agreement, Beat, Claim, Ended, Offer, Verdict

MAX_LISTED = 64
MAX_LISTED_ALIKE = 16
"""So that many requests for one busy type do not hide a later request for another."""
IMPATIENCE = 2
"""How many beats a ticket that may not queue is listed for."""


@dataclass
class _Claim:
    host: str
    visitor_id: str
    token: str
    heard_at: float


class SharedTickets:
    """This machine's tickets that other Macs may serve. `wake` asks for a call of `decide`."""

    def __init__(self, member: Member, pool: Callable[[], State], wake: Callable[[], None]) -> None:
        self._member, self._pool, self._wake = member, pool, wake
        self._started = member.clock()
        self._tokens = (f"{member.run} {number}" for number in count())
        self._claims: dict[str, _Claim] = {}
        """By the id of our ticket, as are the next two."""
        self._listed_at: dict[str, float] = {}
        self._told: set[tuple[str, bool]] = set()
        """The verdicts that have been sent since the last tick."""
        self._offers: dict[tuple[str, str], Offer] = {}
        self._ended: dict[tuple[str, str], Ended] = {}
        self._listed: tuple[Waiting, ...] = ()
        self._highest_stamp = 0
        member.on(Beat, self._beat)
        member.on(Claim, self._claim)
        member.on(Offer, self._offer)
        member.on(Ended, self._end)
        member.on_tick.append(self._told.clear)
        member.beat_fields.append(self._beat_fields)

    def _beat_fields(self) -> dict[str, Any]:
        newest = next(reversed(self._pool().tickets.values()), None)
        return {"tickets": self._listed, "stamp": newest.stamp if newest else 0}

    def _beat(self, sender: str, beat: Beat) -> None:
        if beat.stamp > self._highest_stamp:
            self._highest_stamp = beat.stamp
            self._wake()

    def _claim(self, sender: str, claim: Claim) -> None:
        member, state, token = self._member, self._pool(), None
        shared = (each for each in state.tickets.values() if each.is_shared)
        ticket = next((each for each in shared if each.handle == claim.handle), None)
        if ticket and member.name in member.peers[sender].beat.lends_to:
            if ticket.id not in self._claims and ticket.id not in state.expecting:
                self._claims[ticket.id] = _Claim(sender, claim.ticket_id, next(self._tokens), 0)
                self._wake()
            held = self._claims.get(ticket.id)
            if held and (held.host, held.visitor_id) == (sender, claim.ticket_id):
                held.heard_at, token = member.clock(), held.token
        member.send(sender, Agreement(claim.ticket_id, token))

    def _offer(self, sender: str, offer: Offer) -> None:
        self._offers[sender, offer.ticket_id] = offer
        self._wake()

    def _end(self, sender: str, ended: Ended) -> None:
        self._ended[sender, ended.ticket_id] = ended
        self._wake()

    def decide(self) -> list[events.Event]:
        """The next events for the pool. The last ones must have been applied, or lost."""
        state, now = self._pool(), self._member.clock()
        self._claims = {
            id: claim
            for id, claim in self._claims.items()
            if id in state.tickets and now - claim.heard_at <= self._member.timing.silence
        }
        decided = [*self._judge_offers(state), *self._end_placements(state)]
        decided += self._turn_away_the_impatient(state)
        claims = {id: claim.host for id, claim in self._claims.items()}
        if claims != state.claims or self._highest_stamp > state.stamp:
            decided.append(events.Claimed(claims, self._highest_stamp))
        # Until they are applied, a placed ticket would seem free for others to claim.
        if not decided and (listed := tuple(self._to_list(state))) != self._listed:
            self._listed = listed
            self._member.beat()
        return decided

    def _judge_offers(self, state: State) -> Iterator[events.Event]:
        placed = {(each.host, each.ticket_id) for each in state.placements.values()}
        claimed = {(claim.host, claim.visitor_id): id for id, claim in self._claims.items()}
        offers, self._offers = self._offers, {}
        for key, offer in offers.items():
            if key in placed:
                continue
            claim = self._claims.pop(claimed[key]) if key in claimed else None
            if claim and claim.token == offer.token and offer.simulator:
                ticket = state.tickets[claimed[key]]
                yield events.Placed(Placement(ticket, *key, offer.lease_id, offer.simulator))
            else:
                self._member.send(key[0], Verdict(offer.ticket_id, keep=False))

    def _end_placements(self, state: State) -> Iterator[events.Event]:
        member, ended, self._ended = self._member, self._ended, {}
        for id, placement in state.placements.items():
            peer = member.peers.get(placement.host)
            silence = member.clock() - (peer.heard_at if peer else self._started)
            if ending := ended.get((placement.host, placement.ticket_id)):
                yield events.PlacementEnded(id, ending.code, ending.why)
            elif silence > placement.ticket.ttl + GRANT_LAPSE:
                yield events.PlacementEnded(id, Code.UNREACHABLE, f"{placement.host} fell silent")

    def _turn_away_the_impatient(self, state: State) -> Iterator[events.Event]:
        now, limit = self._member.clock(), IMPATIENCE * self._member.timing.beat
        self._listed_at = {
            ticket.id: self._listed_at.get(ticket.id, now)
            for ticket in _unserved(state)
            if not ticket.may_queue and ticket.id not in self._claims | state.claims
        }
        for id, since in self._listed_at.items():
            if now - since >= limit:
                why = f"queue is false and none is free: {why_waiting(state, state.tickets[id])}"
                yield events.Finished(id, Code.BUSY, why)

    def _to_list(self, state: State) -> Iterator[Waiting]:
        alike: Counter[object] = Counter()
        for ticket in _unserved(state):
            host, sort = state.claims.get(ticket.id), (ticket.wanted, ticket.auto_boot)
            if host:
                yield Waiting.of(ticket, host)
            elif alike[sort] < MAX_LISTED_ALIKE and alike.total() < MAX_LISTED:
                alike[sort] += 1
                yield Waiting.of(ticket, None)

    def has_news(self) -> bool:
        placements = self._pool().placements
        return any((id, each.is_wanted) not in self._told for id, each in placements.items())

    def tell(self, stored: State) -> None:
        """Send the verdicts of a state that is on disk. Their answer is news of an ending."""
        for id, placement in stored.placements.items():
            if (verdict := (id, placement.is_wanted)) not in self._told:
                self._told.add(verdict)
                self._member.send(placement.host, Verdict(placement.ticket_id, placement.is_wanted))


def _unserved(state: State) -> Iterator[Ticket]:
    return (t for t in state.tickets.values() if t.is_shared and t.id not in state.expecting)
