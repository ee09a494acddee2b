"""The lender's half of the fleet's queue: other machines' tickets, in line with this Mac's own.

A visitor whose turn has come holds its device while this Mac claims it from its home. Once the home
agrees it is cleared for a boot or a grant. The grant is stored, and offered until there is a
verdict. A home that refuses or does not answer is passed over until its next beat.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from sim_mcp.core.model import events
from sim_mcp.core.model.records import FOR_THE_DAEMON, Gate, State, Ticket
from sim_mcp.core.model.sharing import NEVER
from sim_mcp.fleet.model import ids
from sim_mcp.fleet.model.member import Member
from sim_mcp.fleet.model.stock import Stock, pack
from sim_mcp.fleet.model.summaries import Load, Waiting
from sim_mcp.fleet.model.wire import Agreement, Beat, Claim, Ended, Offer, Verdict

# In beats.
COLD_DELAY = 0.5
"""How long a Mac that would have to boot waits before it claims, so that warm simulators win."""
HOLD = 2
"""How long a device is held for an answer to a claim."""
REST = 60
"""How long a ticket that this Mac's scheduler has turned away is left to the others."""

MAX_VISITORS = 256
"""From one machine."""

Key = tuple[str, str]
"""A ticket's home, and its handle."""


@dataclass
class _Visit:
    ticket: Ticket
    turn_since: float | None = None
    claimed_at: float | None = None
    """When the first claim of this turn was sent."""
    token: str | None = None
    agreed_at: float = -NEVER
    refused_at: float = -NEVER
    is_offered: bool = False
    """From then on the token never changes, and only a verdict ends the visit."""


class Visitors:
    """The tickets that other machines list. `wake` asks for a call of `decide`, as does `due`."""

    def __init__(
        self,
        member: Member,
        pool: Callable[[], State],
        wake: Callable[[], None],
        new_ticket: Callable[..., Ticket],
    ) -> None:
        self._member, self._pool, self._wake, self._new_ticket = member, pool, wake, new_ticket
        self.due = NEVER
        self._visits: dict[Key, _Visit] = {}
        self._unanswered_at: dict[str, float] = {}
        self._resting_until: dict[Key, float] = {}
        self._verdicts: dict[tuple[str, str], bool] = {}
        self._lent: dict[str, str] = {}
        """The home of each accepted ticket, by its id."""
        self._ended: dict[str, str] = {}
        """Those whose home has yet to hear of their end. Said too soon, a crash could undo it."""
        self._told: set[tuple[str, str]] = set()
        """The claims and offers that have been sent since the last tick."""
        self._stock, self._packed = Stock(), b""
        self._stock_state: State | None = None
        member.on(Beat, self._beat)
        member.on(Agreement, self._agreement)
        member.on(Verdict, self._verdict)
        member.on_tick.append(self._told.clear)
        member.beat_fields.append(self._beat_fields)

    def _beat_fields(self) -> dict[str, Any]:
        if not self._member.lends_to:
            return {}
        self._take_stock()
        return {"stock": self._packed, "load": Load.of(self._pool())}

    def _take_stock(self) -> Stock:
        if (state := self._pool()) is not self._stock_state and "simulator" in state.surveyed:
            self._stock_state = state
            if (stock := Stock.of(state)) != self._stock or not self._packed:
                self._stock, self._packed = stock, pack(stock)
        return self._stock

    def _beat(self, sender: str, beat: Beat) -> None:
        if sender in self._member.lends_to and (beat.tickets or self._visits):
            self._wake()

    def _agreement(self, sender: str, agreement: Agreement) -> None:
        for (home, _), visit in self._visits.items():
            is_meant = (home, visit.ticket.id) == (sender, agreement.ticket_id)
            if is_meant and not visit.is_offered and visit.claimed_at is not None:
                if token := agreement.token:
                    visit.token, visit.agreed_at = token, self._member.clock()
                else:
                    visit.token, visit.refused_at = None, self._member.clock()
                    visit.turn_since = visit.claimed_at = None
                self._wake()

    def _verdict(self, sender: str, verdict: Verdict) -> None:
        key = sender, verdict.ticket_id
        self._verdicts[key] = verdict.keep and self._verdicts.get(key, True)
        self._wake()

    def decide(self) -> list[events.Event]:
        """The next events for the pool. The last ones must have been applied, or lost."""
        state, self.due = self._pool(), NEVER
        if not (self._member.lends_to or self._verdicts):
            return []
        requests = {ticket.id: ticket for ticket in state.requests() if ticket.borrower}
        self._match_visits(state, requests)
        if decided := list(self._follow_verdicts(state, requests)):
            return decided
        listed = {
            (home, waiting.handle): waiting
            for home, beat in self._member.present().items()
            if home in self._member.lends_to
            for waiting in beat.tickets[:MAX_VISITORS]
        }
        departures = [
            self._visits.pop(key).ticket.id
            for key, visit in list(self._visits.items())
            if not self._advance(state, key[0], visit, listed.get(key))
        ]
        known = {(ticket.borrower, ticket.handle) for ticket in requests.values()}
        arrivals = [
            self._admit(key, waiting)
            for key, waiting in listed.items()
            if key not in known and key not in self._resting_until
            if self._is_open(waiting) and self._take_stock().could_meet(waiting.wanted)
        ]
        gates = {
            visit.ticket.id: gate
            for key, visit in self._visits.items()
            if (gate := self._gate(key[0], visit, listed.get(key)))
        }
        if arrivals or departures or gates != state.gates:
            return [events.Visited(tuple(arrivals), tuple(departures), gates)]
        return []

    def _match_visits(self, state: State, requests: dict[str, Ticket]) -> None:
        """Have one visit for each visitor in the pool, whatever has restarted or ended since."""
        now = self._member.clock()
        self._resting_until = {key: end for key, end in self._resting_until.items() if end > now}
        for key, visit in list(self._visits.items()):
            if not ((ticket := requests.get(visit.ticket.id)) and ticket.is_visiting):
                del self._visits[key]
                if not (ticket or visit.is_offered) and state.ending_of(visit.ticket.id):
                    self._resting_until[key] = now + REST * self._member.timing.beat
        for ticket in requests.values():
            if ticket.is_visiting and ticket.borrower:
                # Its home may have accepted it, and says so to an offer that has no token.
                orphan = _Visit(ticket, is_offered=True)
                self._visits.setdefault((ticket.borrower, ticket.handle), orphan)

    def _follow_verdicts(self, state: State, requests: dict[str, Ticket]) -> Iterator[events.Event]:
        verdicts, self._verdicts = self._verdicts, {}
        for (home, id), keep in verdicts.items():
            if not (ticket := requests.get(id)):
                self._lent.setdefault(id, home)
            elif ticket.borrower == home:
                self._lent[id] = home
                if ticket.is_visiting:
                    yield events.Accepted(id) if keep else events.Visited((), (id,), state.gates)
                elif not keep:
                    yield events.Finished(id, "released", f"{home} gave it back")
        for id in [id for id in self._lent if id not in requests]:
            self._ended[id] = self._lent.pop(id)

    def _admit(self, key: Key, waiting: Waiting) -> Ticket:
        home = key[0]
        ticket = self._new_ticket(
            handle=waiting.handle,
            stamp=waiting.stamp,
            created_at=waiting.created_at,
            session_id=ids.at(waiting.session_id, home),
            client=waiting.client,
            task=waiting.task,
            request_id=FOR_THE_DAEMON + waiting.handle if waiting.is_for_the_daemon else None,
            wanted=waiting.wanted,
            ttl=waiting.ttl,
            auto_boot=waiting.auto_boot,
            slim=waiting.slim,
            slim_except=waiting.slim_except,
            stream=waiting.stream,
            borrower=home,
            is_visiting=True,
        )
        self._visits[key] = _Visit(ticket)
        return ticket

    def _advance(self, state: State, home: str, visit: _Visit, listed: Waiting | None) -> bool:
        """Take a visit's next step. Returns whether it goes on."""
        now, id = self._member.clock(), visit.ticket.id
        lease = state.leases.get(visit.ticket.lease_id)
        if visit.is_offered:
            return True
        has_nothing = state.gates.get(id) == "cleared" and not (lease or id in state.expecting)
        if visit.token and (has_nothing or now - visit.agreed_at > self._member.timing.silence):
            visit.token = visit.turn_since = visit.claimed_at = None
        if not visit.token:
            if lease or not listed:
                return False
            self._take_turn(home, visit, state.turns.get(id))
        elif lease and lease.ready:
            visit.is_offered = True
        else:
            self._claim(home, visit)
        return True

    def _take_turn(self, home: str, visit: _Visit, turn: str | None) -> None:
        now, beat = self._member.clock(), self._member.timing.beat
        if not turn:
            visit.turn_since = visit.claimed_at = None
            return
        if visit.turn_since is None:
            visit.turn_since = now
        if visit.claimed_at is None:
            if turn == "cold" and now < (due := visit.turn_since + COLD_DELAY * beat):
                self.due = min(self.due, due)
                return
            visit.claimed_at = now
            self._told.discard(("claim", visit.ticket.id))
        if now < (due := visit.claimed_at + HOLD * beat):
            self.due = min(self.due, due)
            self._claim(home, visit)
        else:
            self._unanswered_at[home] = now
            visit.turn_since = visit.claimed_at = None

    def _claim(self, home: str, visit: _Visit) -> None:
        if (said := ("claim", visit.ticket.id)) not in self._told:
            self._told.add(said)
            self._member.send(home, Claim(visit.ticket.handle, visit.ticket.id))

    def _is_open(self, waiting: Waiting) -> bool:
        return waiting.claimed_by in (None, self._member.name)

    def _gate(self, home: str, visit: _Visit, listed: Waiting | None) -> Gate | None:
        if visit.is_offered:
            return None
        if visit.token:
            return "cleared"
        passed_over_at = max(visit.refused_at, self._unanswered_at.get(home, -NEVER))
        has_beaten_since = self._member.peers[home].heard_at > passed_over_at
        return "asking" if listed and self._is_open(listed) and has_beaten_since else None

    def has_news(self) -> bool:
        return bool(self._ended) or any(map(self._is_to_offer, self._visits.values()))

    def _is_to_offer(self, visit: _Visit) -> bool:
        return visit.is_offered and ("offer", visit.ticket.id) not in self._told

    def tell(self, stored: State) -> None:
        """Offer the grants, and report the endings, of a state that is on disk."""
        ended, self._ended = self._ended, {}
        for id, home in ended.items():
            ending = stored.ending_of(id)
            code, why = (ending.code, ending.why) if ending else ("gone", "its Mac has lost it")
            self._member.send(home, Ended(id, code, why))
        for (home, _), visit in self._visits.items():
            if self._is_to_offer(visit):
                ticket, lease = visit.ticket, stored.leases.get(visit.ticket.lease_id)
                simulator = stored.devices[lease.udid].identity if lease and lease.ready else None
                token = visit.token if simulator else None
                self._told.add(("offer", ticket.id))
                self._member.send(home, Offer(ticket.id, token, ticket.lease_id, simulator))
