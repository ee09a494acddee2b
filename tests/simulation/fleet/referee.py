"""What must hold across a fleet, judged from what agents are told and what crosses the network."""

import msgspec

from sim_mcp.core.model import events

SETTLED = 12
"""How long after the last fault every claim and every machine's view is right again."""
HEARD = 2
"""How long a ticket takes to be in line on every Mac."""


class Referee:
    def __init__(self, world):
        self.world = world
        self.fouls, self.history = [], []
        self.grants = {}
        """By handle, the grant that was accepted."""
        self.handles, self.holders = {}, {}
        self.unused = set()
        """The handles of tickets that were cancelled, released or robbed of their simulator."""
        self.begun, self.given_up = set(), set()
        self.unserved_since, self.stamps = {}, {}

    def note(self, *what):
        self.history.append((self.world.now, *what))

    def require(self, condition, foul):
        if not condition:
            self.note("FOUL", foul)
            self.fouls.append(foul)

    def overhear(self, sender, to, kind, body):
        if kind in ("claim", "grant", "answer"):
            said = msgspec.msgpack.decode(body)
            self.note(sender, "to", to, said)
            if said["is"] == "Claim":
                self.handles[said["ticket_id"]] = said["handle"]
            elif said.get("keep"):
                self.accepted(self.handles[said["ticket_id"]], (to, said["ticket_id"]))

    def accepted(self, handle, grant):
        self.require(self.grants.setdefault(handle, grant) == grant, "two grants were accepted")

    def told(self, handle, grant, udid):
        self.note("grant", handle, udid)
        self.accepted(handle, grant)
        former = self.holders.get(udid)
        self.require(not former or former in self.unused, "a simulator has two holders")
        self.holders[udid] = handle

    def ended(self, handle):
        self.require(handle in self.unused, "a ticket or its lease was lost")

    def began(self, action):
        self.require(action not in self.begun, "an action ran twice")
        self.require(action not in self.given_up, "an action began after its caller gave up")
        self.begun.add(action)

    def failed(self, action, outcome):
        self.note(action, outcome)
        self.require(outcome == "unknown" or action not in self.begun, "a refused action ran")
        self.given_up.add(action)

    def stepped(self, machine, before, event):
        state, now = machine.state, self.world.now
        self.note(machine.name, event)
        if isinstance(event, events.Requested):
            self.stamps[event.ticket.handle] = state.request(event.ticket.id).stamp
        if isinstance(event, events.Surveyed):
            robbed = (x for x in before.leases.values() if x.udid not in machine.booted)
            self.unused.update(lease.handle for lease in robbed)
        former = self.unserved_since.get(machine, {})
        self.unserved_since[machine] = {
            id: former.get(id, now)
            for id, ticket in state.tickets.items()
            if ticket.is_shared and id not in state.expecting and id not in state.claims
        }
        if now > self.world.calm_from + SETTLED:
            for id in state.leases.keys() - before.leases.keys():
                self.check_order(machine, state.leases[id].ticket)

    def check_order(self, mac, granted):
        """No ticket is passed over for a later one like it, whichever machines they come from."""
        state = mac.state
        served = {state.tickets[id].handle for id in state.turns | state.expecting}
        served.update(lease.handle for lease in state.leases.values())
        for home, waiting in self.unserved_since.items():
            for id, since in waiting.items() if home is mac or home.name in mac.lends_to else ():
                other = home.state.tickets[id]
                is_ahead = (
                    other.stamp < self.stamps[granted.handle] and other.wanted == granted.wanted
                )
                if is_ahead and since < self.world.now - HEARD:
                    self.require(other.handle in served, "a later ticket went first")
