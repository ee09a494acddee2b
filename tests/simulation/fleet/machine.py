"""A daemon without its I/O: the real scheduler, queue and calls, on a pretended Mac and disk."""

import msgspec

from sim_mcp.base.errors import Failure
from sim_mcp.core.model import events
from sim_mcp.core.model.records import Identity, ListedTarget, MemoryReading, Moment, Ticket
from sim_mcp.core.model.saved import SavedPool, resume, to_saved
from sim_mcp.core.model.scheduler import next_tick, step
from sim_mcp.fleet.model.calls import IncomingCalls, OutgoingCalls
from sim_mcp.fleet.model.member import Member
from sim_mcp.fleet.model.queue import Queue

NEVER = float("inf")
GB = 2**30
SAVED = msgspec.json.Decoder(SavedPool)


class Machine:
    def __init__(self, world, name, types, rules, lends_to):
        self.world, self.random, self.name = world, world.random, name
        self.rules, self.lends_to = rules, lends_to
        self.identities, self.booted = {}, set()
        for kind in types:
            self.add_simulator(Identity("", kind, "iOS", "26.5", kind.replace(" ", "-")))
        self.disk = msgspec.json.encode(SavedPool())
        self.clock_offset, self.wall_offset = (self.random.uniform(0, 3600) for _ in range(2))
        self.wakes_at = self.slept = 0
        self.run = None

    def add_simulator(self, model):
        udid = f"{self.name}-{self.secret()}".upper()
        self.identities[udid] = msgspec.structs.replace(model, udid=udid)
        return udid

    def secret(self):
        return self.random.randbytes(4).hex()

    def new_ticket(self, **fields):
        ids = {"id": self.secret(), "lease_id": self.secret(), "handle": self.secret()}
        return Ticket(**ids | fields)

    @property
    def is_awake(self):
        return self.run and self.world.now >= self.wakes_at

    def moment(self):
        """As in the daemon, the pool's clock stops during sleep and the member's does not."""
        return Moment(self.world.now - self.slept, self.world.now + self.wall_offset)

    def clock(self):
        return self.world.now + self.clock_offset

    def after(self, seconds, action, *args):
        """Later, unless the daemon is killed first. It waits out any sleep."""
        self.world.after(seconds, self._when_awake, self.run, action, args)

    def _when_awake(self, run, action, args):
        if run == self.run and self.is_awake:
            action(*args)
        elif run and run == self.run:
            pause = self.wakes_at - self.world.now + self.random.uniform(0.001, 0.01)
            self.world.after(pause, self._when_awake, run, action, args)

    def sleep(self, seconds):
        if self.is_awake:
            self.wakes_at, self.slept = self.world.now + seconds, self.slept + seconds

    def kill(self):
        self.run = None

    def start(self):
        self.run, self.wakes_at = self.secret(), 0
        self.state = self.noted = self.written = resume(
            SAVED.decode(self.disk), self.rules, self.moment()
        )
        self.begun, self.timers = set(), {}
        self.is_deciding = self.is_woken = self.is_measuring = False
        self.member = Member(self.name, self.run, self.clock, self.transmit, self.lends_to)
        self.queue = Queue(self.member, lambda: self.state, self.wake, self.new_ticket)
        self.calls = OutgoingCalls(self.member)
        IncomingCalls(self.member, self.serve)
        self.after(self.random.uniform(0, 0.5), self.survey)
        self.tick()

    def transmit(self, to, kind, body):
        self.world.transmit(self.name, to, kind, body)

    def receive(self, sender, kind, body):
        if self.is_awake:
            self.member.receive(sender, kind, body)
        elif self.run:
            self.after(0, self.member.receive, sender, kind, body)

    def tick(self):
        self.member.tick()
        self.after(1, self.tick)

    def set_timer(self, name, seconds, action):
        def fire():
            if self.timers.get(name) == due:
                del self.timers[name]
                action()

        if (due := self.world.now + seconds) < self.timers.get(name, NEVER) - 0.001:
            self.timers[name] = due
            self.after(max(seconds, 0) + 0.002, fire)

    # The pool's actor.

    def apply(self, event):
        before = self.state
        self.state, effects = step(before, event, moment := self.moment())
        self.world.referee.stepped(self, before, event)
        for effect in effects:
            self.carry_out(effect)
        if (pause := next_tick(self.state, moment) - moment.clock) < 100:
            self.set_timer("pool", pause, lambda: self.apply(events.Ticked()))
        self.wake()

    def carry_out(self, effect):
        match effect:
            case events.Save():
                if self.noted is self.written:
                    self.after(self.world.lag(0.1), self.write)
                self.noted = self.state
            case events.Survey():
                self.after(0.1, self.survey)
            case events.Measure() if not self.is_measuring:
                self.is_measuring = True
                self.after(0.05, self.measure)
            case events.Create(model):
                self.after(0, self.flush, lambda: self.after(0.5, self.create, model))
            case events.Reassign(udid) if device := self.state.devices.get(udid):
                if device.work and device.work not in self.begun:
                    self.begun.add(device.work)
                    longest = 2 if device.work.kind == "boot" else 0.05
                    self.after(self.world.lag(longest), self.work, udid, device.work)

    def create(self, model):
        self.apply(events.Created(model.name, self.add_simulator(model)))

    def write(self):
        if self.noted is not self.written:
            self.disk, self.written = msgspec.json.encode(to_saved(self.noted)), self.noted

    def flush(self, then):
        if self.noted is self.written:
            then()
        else:
            self.after(self.world.lag(0.01), lambda: (self.write(), then()))

    def survey(self):
        rows = tuple(
            ListedTarget(identity, "Booted" if udid in self.booted else "Shutdown")
            for udid, identity in self.identities.items()
        )
        self.apply(events.Surveyed(rows, self.state.generation))

    def measure(self):
        self.is_measuring = False
        reading = MemoryReading(self.state.generation, self.moment(), 64 * GB, 60 * GB)
        self.apply(events.Measured(reading))

    def work(self, udid, work):
        if work.kind in ("boot", "prepare") and self.world.chance(0.03):
            self.apply(events.WorkFailed(udid, work.generation, Failure("simctl_failed", "no")))
            return
        if work.kind == "boot":
            # As in the daemon, whose boot it is goes to disk first.
            self.write()
            self.booted.add(udid)
        elif work.kind in ("shutdown", "delete"):
            self.booted.discard(udid)
        if work.kind == "delete":
            self.identities.pop(udid, None)
        self.apply(events.WorkDone(udid, work.generation))

    # The queue's actor, with a pause wherever that one awaits.

    def wake(self):
        self.is_woken = True
        if not self.is_deciding:
            self.is_deciding = True
            self.after(self.world.lag(0.001), self.decide)

    def decide(self):
        self.is_woken = False
        self.apply_each(self.queue.decide())

    def apply_each(self, decided):
        if decided:
            first, *rest = decided
            self.after(self.world.lag(0.001), lambda: (self.apply(first), self.apply_each(rest)))
        elif self.queue.has_news():
            state = self.state
            self.flush(lambda: (self.queue.tell(state), self.rest()))
        else:
            self.rest()

    def rest(self):
        self.is_deciding = False
        if self.is_woken:
            self.wake()
        else:
            self.set_timer("queue", self.queue.due - self.clock(), self.wake)

    # The tools, as they run for an agent here or on another machine.

    def serve(self, call):
        def begin():
            if not call.may_have_given_up():
                self.run_tool(call.request.decode(), lambda reply: call.finish(reply.encode()))
            elif call.reading > -NEVER:
                self.after(0.1, begin)

        if self.world.chance(0.1):
            # It waits behind another input, and its caller may be cut off meanwhile.
            self.after(
                min(self.random.uniform(0, 20), self.world.calm_from - self.world.now), begin
            )
            if self.world.chance(0.5):
                self.world.cut_off_until[call.sender] = self.world.calm_from
        else:
            begin()

    def run_tool(self, request, reply):
        tool, ticket_id, action = request.split()
        lease = self.state.lease_for(ticket_id)
        self.world.referee.began(action)
        if not self.state.request(ticket_id):
            reply("ended")
        elif tool == "release":
            self.apply(events.Finished(ticket_id, "released", "it was released"))
            self.flush(lambda: reply("ended"))
        elif tool == "touch" and lease:
            self.after(self.world.lag(0.5), reply, "done")
        elif lease and lease.ready:
            self.apply(events.Announcing(lease.id))
            self.flush(lambda: self.collect(lease, reply))
        else:
            reply("waiting")

    def collect(self, lease, reply):
        now = self.state.leases.get(lease.id)
        if now and now.ready and now.granted_at == lease.granted_at:
            self.apply(events.Collected(lease.ticket.id))
            reply(lease.udid)
        else:
            reply("waiting")
