"""Several daemons on a network that loses, delays and repeats. One seed chooses everything.

Machines are killed, put to sleep and cut off. Then the faults stop: every agent must get its turn,
though each Mac's own agents ask again and again, and nothing may be left over.
"""

import heapq
from itertools import count
from random import Random

from sim_mcp.base.errors import Failure
from sim_mcp.core.model import events
from sim_mcp.core.model.records import Criteria, Rules
from sim_mcp.fleet.model.wire import EVERYONE
from tests.simulation.fleet.machine import Machine
from tests.simulation.fleet.referee import SETTLED, Referee

TYPES = ["iPhone 17", "iPhone Air"]
# The most agents, and the seconds of faults: with its share of seeds.
SIZES = {(2, 4): 50, (2, 9): 35, (3, 14): 12, (5, 30): 3}
DRAIN_SECONDS = 290
"""Less than it takes a leaked grant to lapse."""


class World:
    def __init__(self, seed):
        self.random = random = Random(seed)
        self.now, self._agenda, self._numbers = 0.0, [], count()
        [(self.most_agents, self.calm_from)] = random.choices([*SIZES], SIZES.values())
        self.loss, self.slowness = random.choice([0, 0.1, 0.3]), random.choice([0, 0.05, 0.2])
        self.fragility = random.choice([0, 0.1, 0.25])
        self.referee = Referee(self)
        self.cut_off_until = {}
        self.agents = 0
        names = ["mini", "laptop", "studio"][: random.choice([2, 2, 3])]
        self.machines = {name: self.make_machine(name, names) for name in names}

    def make_machine(self, name, names):
        random = self.random
        types = random.choices(TYPES, k=random.choice([0, 0, 1] if name == "laptop" else [1, 1, 2]))
        cap, max_created = random.choice([0, 1, 1, 2]), random.choice([0, 0, 0, 1])
        lends_to = [other for other in names if other != name and (types or random.random() < 0.5)]
        return Machine(self, name, types, Rules(cap, max_created=max_created), lends_to)

    @property
    def is_faulty(self):
        return self.now < self.calm_from

    def chance(self, probability):
        return self.now < self.calm_from and self.random.random() < probability

    def lag(self, longest):
        return self.random.random() * (longest + 1 if self.chance(0.03) else longest)

    def after(self, seconds, action, *args):
        heapq.heappush(self._agenda, (self.now + seconds, next(self._numbers), action, args))

    def transmit(self, sender, to, kind, body):
        self.referee.overhear(sender, to, kind, body)
        if kind in ("grant", "answer") and self.chance(self.fragility):
            # Just after it has spoken is when a daemon may have promised more than it has stored.
            self.after(0, self.kill, self.machines[sender], 0.2)
        for name in self.machines if to == EVERYONE else (to,):
            cut_until = max(self.cut_off_until.get(name, 0), self.cut_off_until.get(sender, 0))
            if name == sender or self.now < cut_until or self.chance(self.loss):
                continue
            for _ in range(1 + self.chance(0.15)):
                longest = min(12, self.calm_from - self.now) if self.chance(self.slowness) else 0.02
                delay = self.random.random() * longest
                self.after(delay, self.machines[name].receive, sender, kind, body)

    def run(self):
        random = self.random
        for machine in self.machines.values():
            machine.start()
        for _ in range(random.randint(2, self.most_agents)):
            home = random.choice([*self.machines.values(), self.machines["laptop"]])
            self.agents += 1
            self.after(random.uniform(0, 1), self.proceed, self.be_an_agent(home))
        if random.random() < 0.04:
            for mac in self.machines.values():
                for _ in range(2 * bool(mac.identities)):
                    self.after(self.calm_from - 2, self.proceed, self.be_greedy(mac))
        for _ in range(random.randint(0, 1 + self.calm_from // 3)):
            self.after(random.uniform(0, self.calm_from), self.cause_a_fault)
        while not self.referee.fouls and (self.agents or self.is_faulty or self.leftovers()):
            self.now, _, action, args = heapq.heappop(self._agenda)
            action(*args)
            if self.now > self.calm_from + DRAIN_SECONDS:
                self.referee.require(not self.agents, "a ticket starved")
                self.referee.require(False, f"left over: {self.leftovers()}")

    def leftovers(self):
        states = (machine.state for machine in self.machines.values())
        return [x for s in states for x in (s.tickets, s.leases, s.placements, s.claims) if x]

    def kill(self, machine, seconds):
        if machine.is_awake:
            self.referee.note("killed", machine.name)
            machine.kill()
            self.after(min(seconds, self.calm_from - self.now), machine.start)

    def cause_a_fault(self):
        random = self.random
        machine = random.choice(list(self.machines.values()))
        seconds = min(random.choice([0.2, 3, 7, 12]), self.calm_from - self.now)
        fault = random.choice(["kill", "kill", "sleep", "cut off", "hub", "shut down"])
        self.referee.note(fault, machine.name, seconds)
        if fault == "kill":
            self.kill(machine, seconds)
        elif fault == "sleep":
            machine.sleep(seconds)
        elif fault in ("cut off", "hub"):
            for name in self.machines if fault == "hub" else (machine.name,):
                self.cut_off_until[name] = self.now + seconds
        elif fault == "shut down" and machine.is_awake and machine.booted:
            machine.booted.remove(random.choice(sorted(machine.booted)))
            machine.survey()

    # An agent is a generator. It yields the seconds to wait.

    def proceed(self, agent):
        if (seconds := next(agent, None)) is not None:
            self.after(seconds, self.proceed, agent)

    def be_an_agent(self, home):
        lenders = (m for m in self.machines.values() if m is home or home.name in m.lends_to)
        types = sorted({each.plain_name for m in lenders for each in m.identities.values()})
        while True:
            yield from self.take_a_turn(home, self.random.choice([None, *types]), is_shared=True)
            if not self.is_faulty:
                break
        self.agents -= 1

    def be_greedy(self, mac):
        kind = self.random.choice([None, next(iter(mac.identities.values())).plain_name])
        while self.agents or self.now < self.calm_from + SETTLED:
            yield from self.take_a_turn(mac, kind, is_shared=False)

    def take_a_turn(self, home, device, *, is_shared):
        referee, random = self.referee, self.random
        ticket = home.new_ticket(
            session_id=home.secret(),
            wanted=Criteria(device=device),
            ttl=1800,
            is_shared=is_shared,
            matches_elsewhere=True,
        )
        while True:
            if home.is_awake and not home.state.request(ticket.id):
                home.apply(events.Requested(ticket))
            if home.is_awake and (yield from self.store(home)):
                break
            yield 0.5
        mac, ticket_id, reply = home, ticket.id, "waiting"
        while reply in ("waiting", None):
            yield random.uniform(0.1, 1)
            if mac is home and home.is_awake and self.chance(0.03):
                referee.unused.add(ticket.handle)
                reply = yield from self.finish(home, home, ticket.id)
            elif mac is home and home.is_awake and (placed := home.state.placement_for(ticket.id)):
                if (yield from self.store(home)):
                    mac, ticket_id = self.machines[placed.host], placed.ticket_id
            elif mac is not home or ticket.id not in home.state.tickets:
                reply = yield from self.call(home, mac, "poll", ticket_id)
        if reply != "ended":
            referee.told(ticket.handle, (mac.name, ticket_id), reply)
            for _ in range(random.randint(0, 2)):
                yield random.uniform(0, 1)
                reply = yield from self.call(home, mac, "touch", ticket_id)
        if reply == "ended":
            referee.ended(ticket.handle)
        referee.unused.add(ticket.handle)
        # An agent releases on the Mac. The daemon's own work ends its ticket at home.
        yield from self.finish(home, *random.choice([(mac, ticket_id), (home, ticket.id)]))

    def finish(self, home, mac, ticket_id):
        while (yield from self.call(home, mac, "release", ticket_id)) != "ended":
            yield 0.5
        return "ended"

    def store(self, machine):
        """Returns whether the daemon lived to store its state."""
        run, stored = machine.run, []
        machine.flush(lambda: stored.append(True))
        while not stored and machine.run == run:
            yield 0.02 if machine.is_awake else 0.5
        return machine.run == run

    def call(self, home, mac, tool, ticket_id):
        """Returns the reply, or None if there is none."""
        if not home.is_awake:
            return None
        action, run, replies = f"action-{next(self._numbers)}", home.run, []
        request = f"{tool} {ticket_id} {action}"

        def done(reply):
            if isinstance(reply, Failure):
                self.referee.failed(action, reply.outcome)
            replies.append(None if isinstance(reply, Failure) else reply.decode())

        if mac is home:
            home.run_tool(request, replies.append)
        elif not home.member.why_unusable(mac.name):
            home.calls.start(action, mac.name, request.encode(), done)
        else:
            return None
        while not replies and home.run == run:
            yield 0.1
        return replies[0] if replies else None


def simulate(seed):
    """Returns the referee, with its fouls and the history of the run."""
    world = World(seed)
    world.run()
    return world.referee
