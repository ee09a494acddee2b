"""Watches every transition of the scheduler and every touch of a device, and notes each foul."""

from contextlib import contextmanager

import trio

from sim_mcp.core.model.events import ChoreRequested
from sim_mcp.core.model.matching import exact_name_is_going_idle, fits, has_exact_name
from sim_mcp.core.model.memory import HEADROOM, SHARE, current_reading, reserved
from sim_mcp.core.model.new_simulators import low_disk
from sim_mcp.core.model.scheduler import step


class Referee:
    def __init__(self):
        self.fouls = []
        self.history = []
        self._last_granted = {}
        self._told = {}
        self._actions = set()
        self._state = None
        self._builds = []
        self.size_at_boot = None
        """What a simulator really takes, whatever the daemon expects."""

    def require(self, condition, foul):
        if not condition:
            self.fouls.append(f"at {trio.current_time():.2f} s: {foul}")

    def note(self, *what):
        self.history.append((trio.current_time(), *what))

    def step(self, before, event, now):
        after, effects = step(before, event, now)
        self._state = after
        held = [lease.udid for lease in after.leases.values()]
        self.require(len(held) == len(set(held)), "a device has two holders")
        for lease in after.leases.values():
            # An uncollected grant can move to another device within one step.
            former = before.leases.get(lease.id)
            if not former or former.udid != lease.udid:
                self._granted(after, lease)
        for udid, device in after.devices.items():
            former = before.devices.get(udid)
            if device.work and (not former or device.work != former.work):
                self._began(after, device, now)
            if former and device.custody.doomed > former.custody.doomed:
                self._doomed(after, device, event)
        if after.creations.keys() - before.creations.keys():
            ours = sum(device.custody.created_here for device in after.devices.values())
            ordered = sum(not creation.lost_until for creation in after.creations.values())
            self.require(ours + ordered <= after.rules.max_created, "too many were created")
        if after.reservations:
            self._reserved(before, after, now)
        return after, effects

    def _reserved(self, before, state, now):
        held = [each for each in state.reservations.values() if each.is_held]
        waiting = [each for each in state.reservations.values() if not each.is_held]
        self.require(all(each.reason for each in waiting), "a build waits without a reason")
        for each in held:
            if each.id in before.reservations and before.reservations[each.id].is_held:
                continue
            self.note("build", each.size)
            self.require(all(each.number < x.number for x in waiting), "a build was overtaken")
            if others := sum(x.size for x in held if x.number < each.number):
                self._require_memory(state, others + each.size, now, "a build")
                shortage = state.shortage
                if shortage and shortage.lack == "memory" and shortage.ticket_id in state.tickets:
                    is_older = each.number < state.tickets[shortage.ticket_id].number
                    self.require(is_older, "a build starved an older ticket")
        if waiting and not held and current_reading(state, now):
            makes_room = any(d.running and d.is_leaving for d in state.devices.values())
            measures = any(each.lack == "reading" for each in state.expecting.values())
            self.require(makes_room or measures, "a build waits for nothing")

    @contextmanager
    def building(self, daemon, size):
        """The budget must know of a build for as long as it runs, even if the pool restarts."""
        self._builds.append((daemon, size))
        try:
            yield
            taken = sum(size for whose, size in self._builds if whose is daemon)
            self.require(taken <= reserved(daemon.state), "a build ran outside the budget")
        finally:
            self._builds.remove((daemon, size))

    def _granted(self, state, lease):
        ticket, device = lease.ticket, state.devices[lease.udid]
        self.note("grant", lease.udid, ticket.session_id)
        self._last_granted[lease.udid] = lease.handle
        older = [each for each in state.tickets.values() if each.number < ticket.number]
        for other in older:
            overtaken = fits(state.rules, other.wanted, device) and not _is_after_its_name(
                state, other, device
            )
            self.require(not overtaken, f"{other.session_id} was overtaken for {lease.udid}")
        if not older:
            self.require(not _passed_over_former(state, lease), "a session lost its simulator")
        elif device.custody.booted_here:
            self.require(not _lacks_room(state, older[0]), "a grant starved an older ticket")

    def _began(self, state, device, now):
        work = device.work
        self.note(work.kind, device.udid)
        if work.kind == "boot":
            self._booted(state, device, now)
        if work.kind in ("shutdown", "delete") and device.running and not work.chore_id:
            self.require(device.custody.booted_here, "the person's simulator was shut down")

    def _doomed(self, state, device, event):
        if device.custody.disposable or isinstance(event, ChoreRequested):
            return
        successors = [
            id
            for id, expected in state.expecting.items()
            if expected.udid not in state.devices
            if device.quarantine
            or not fits(state.rules, state.tickets[id].wanted, device)
            or _is_after_its_name(state, state.tickets[id], device)
        ]
        has_disk = state.reading and not low_disk(state.reading.free_disk)
        self.require(successors and has_disk, "a kept simulator was deleted for nobody")

    def _booted(self, state, device, now):
        running = [each for each in state.devices.values() if each.running]
        self.require(len(running) <= (state.rules.max_booted or 99), "a boot went past the cap")
        booting = [each for each in running if each.work and each.work.kind == "boot"]
        self.require(len(booting) <= 2, "three boots ran at once")
        if state.tickets and not device.work.chore_id:
            oldest = next(iter(state.tickets.values()))
            self.require(not _lacks_room(state, oldest), "a boot starved an older ticket")
        # Of two that begin in one step, the first may have been the one that is always allowed.
        earlier = [
            each
            for each in running
            if each.custody.booted_here
            and not each.quarantine
            and not (each in booting and each.work.generation >= device.work.generation)
        ]
        if not earlier:
            return
        seen = state.reading.footprints if state.reading else {}
        owed = sum(
            max(self.size_at_boot(each.udid) - seen.get(each.udid, 0), 0)
            for each in booting
            if each in earlier
        )
        ticket = next(
            (state.tickets[id] for id, x in state.expecting.items() if x.udid == device.udid), None
        )
        if ticket and not device.work.chore_id:
            owed += sum(x.size for x in state.reservations.values() if x.number < ticket.number)
        owed += self.size_at_boot(device.udid)
        self._require_memory(state, owed, now, "a boot", but=device.udid)

    def _require_memory(self, state, needed, now, what, but=None):
        reading = state.reading
        self.require(reading and now.clock - reading.taken.clock < 60, f"{what} went unmeasured")
        if not reading or reading.problem:
            return
        ours = (udid for udid, each in state.devices.items() if each.custody.booted_here)
        in_use = sum(reading.footprints.get(udid, 0) for udid in ours if udid != but)
        free = reading.available - HEADROOM
        by_pressure = {"normal": max(free, reading.total * SHARE - in_use), "warning": free}
        budget = state.rules.memory_budget
        room = budget - in_use if budget else by_pressure.get(reading.pressure, 0)
        self.require(needed <= room, f"{what} went past the memory")

    def restarted(self, state):
        """Grants that were never stored were never answered, so the stored ones stand."""
        self._last_granted |= {lease.udid: lease.handle for lease in state.leases.values()}

    def told(self, grant, *, fresh):
        """An agent has heard of its grant."""
        holders = self._told.setdefault(grant["udid"], {})
        holders[grant["handle"]] = fresh
        self.require(len(holders) == 1 or not any(holders.values()), "a fresh one was shared")
        self.require(not fresh or grant.get("created"), "a fresh one was the person's")

    def last_granted(self, udid):
        return self._last_granted.get(udid)

    def touched(self, udid, handle, action):
        self.note("touch", udid)
        self.require(self._last_granted[udid] == handle, f"{udid} was touched after hand-over")
        self.require(action not in self._actions, "an action was sent twice")
        self._actions.add(action)

    def creating(self, name, on_disk):
        self.note("create", name)
        self.require(name.encode() in (on_disk or b""), "a create ran ahead of its record")

    def deleted(self, udid, sim):
        self.require(sim.by_daemon, "the person's simulator was deleted")
        held = any(lease.udid == udid for lease in self._state.leases.values())
        self.require(not held, "a simulator was deleted under its holder")

    def all_over(self, state, sims):
        """Long after the last lease, nothing is left over."""
        self.require(not state.reservations, "a reservation outlived its holder")
        for udid, sim in sims.items():
            custody = state.devices[udid].custody
            self.require(sim.cloned or custody.created_here == sim.by_daemon, "ownership is wrong")
            self.require(not (custody.disposable or custody.doomed), "a leftover remains")
            self.require(not (custody.booted_here and state.rules.idle_shutdown), "one idles on")


def _is_after_its_name(state, ticket, device):
    """Whether it passes this device over for one that has exactly the name that it asked for."""
    wanted = ticket.wanted
    if not wanted.device or has_exact_name(wanted, device.identity):
        return False
    if expected := state.expecting.get(ticket.id):
        return expected.title.startswith(f"{wanted.device} (")
    return bool(state.shortage) or exact_name_is_going_idle(state, wanted)


def _lacks_room(state, ticket):
    """Whether it could boot a simulator if the daemon's others were shut down."""
    devices = state.devices.values()
    if ticket.id in state.expecting or exact_name_is_going_idle(state, ticket.wanted):
        return False
    if 0 < state.rules.max_booted <= sum(device.belongs_to_person for device in devices):
        return False
    return any(
        fits(state.rules, ticket.wanted, device)
        for device in devices
        if not (device.running or device.work or device.chores or device.quarantine)
        and not (device.unsettled or device.custody.doomed)
    )


def _passed_over_former(state, lease):
    ticket, granted = lease.ticket, state.devices[lease.udid]
    return ticket.session_id not in granted.custody.released_at and any(
        ticket.session_id in device.custody.released_at
        and fits(state.rules, ticket.wanted, device)
        and has_exact_name(ticket.wanted, device.identity)
        >= has_exact_name(ticket.wanted, granted.identity)
        for device in state.devices.values()
        if device.probed and not (device.holder or device.work or device.chores)
        if not (device.quarantine or device.unsettled or device.custody.doomed)
    )
