"""A Mac and a disk in memory. A virtual clock would outrun real processes and files."""

import json
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from unittest.mock import patch

import trio

from sim_mcp.base.errors import Failure
from sim_mcp.host.runner import Completed
from sim_mcp.kinds.simulator.simctl import Simctl

RUNTIME = "com.apple.CoreSimulator.SimRuntime.iOS-26-5"
NAMES = ["iPhone 17", "iPhone 17 Pro", "iPhone Air", "iPad Air"]
TYPES = [{"name": name, "identifier": name.replace(" ", "-")} for name in NAMES]
RUNTIMES = [{"identifier": RUNTIME, "version": "26.5.1", "supportedDeviceTypes": TYPES}]
OK = Completed(0, b"", "")
GB = 2**30


def printed(text):
    return Completed(0, text.encode(), "")


def wrong_state(state):
    return Completed(149, b"", f"Unable to do that in current state: {state}")


def unwatched_links():
    """Watching an app for crashes reads real folders in threads, and is no part of the pool."""

    async def open_url(apps, url):
        await Simctl(apps.daemon.runner).open_url(apps.udid, url)
        return {}

    return patch("sim_mcp.features.apps.simulator_apps.SimulatorApps.open_url", open_url)


@dataclass
class Sim:
    name: str
    kind: str
    by_daemon: bool = False
    state: str = "Shutdown"
    boots: int = 0
    listed_from: float = 0
    cloned: bool = False
    slim: bool = False

    @property
    def gigabytes(self):
        return 1 if self.slim else 3


class World:
    """Stands where the runner does. While `faulty`, programs fail, hang and die slowly."""

    def __init__(self, random, names, referee):
        self.random = random
        self.referee = referee
        self.faulty = True
        self.sims = {}
        self.disk = MemoryDisk(self, None)
        self.total_gb = self.memory_gb = 64
        self.pressure = 1
        self.disk_gb = 100
        self.has_simslim = False
        self.slimming_lasts = True
        self.on_step = lambda: None
        self._numbers = count()
        for name in names:
            self.add(Sim(name, name.replace(" ", "-")))

    def add(self, sim):
        udid = f"{next(self._numbers):08}-0000-0000-0000-000000000000"
        self.sims[udid] = sim
        return udid

    def chance(self, probability):
        return self.faulty and self.random.random() < probability

    def has(self, program):
        return {"simslim": self.has_simslim, "idb_companion": False, "axe": False}.get(
            program.name, True
        )

    def find(self, program):
        if not self.has(program):
            raise Failure("missing_program", program.name)
        return program.name

    def boot(self, udid):
        self.sims[udid].state = "Booted"
        self.sims[udid].boots += 1
        self.sims[udid].slim &= self.slimming_lasts

    def size_at_boot(self, udid):
        sim = self.sims.get(udid)
        return (1 if sim and sim.slim and self.slimming_lasts else 3) * GB

    async def run(self, program, *args, timeout=None, **options):
        verb, *args = args[1:] if program.name == "xcrun" else (program.name, *args)
        self.on_step()
        with trio.move_on_after(timeout or 60):
            # A daemon that is never told what is slim cannot be held to the memory that it takes.
            is_spared = verb == "simslim" and args[0] in ("status", "doctor")
            if self.disk.dead or (self.chance(0.01) and not is_spared):
                await trio.sleep_forever()
            result = await getattr(self, f"_{verb}")(*args)
            self.on_step()
            return result
        raise Failure("timeout", f"{verb} hung")

    async def take(self, longest):
        # Quick things often take no time, which is another order of events and cheaper to run.
        if longest <= 3 and self.random.random() < (0.4 if self.faulty else 0.9):
            await trio.lowlevel.checkpoint()
        else:
            await trio.sleep(self.random.uniform(0, longest))

    async def _list(self, *_):
        rows = [
            {"udid": udid, "name": sim.name, "state": sim.state}
            | {"lastBootedAt": str(sim.boots), "deviceTypeIdentifier": sim.kind}
            for udid, sim in self.sims.items()
            if sim.listed_from <= trio.current_time()
        ]
        # The answer is out of date by the time it arrives.
        await self.take(20 if self.chance(0.1) else 0.5)
        return printed(json.dumps({"devices": {RUNTIME: rows}, "runtimes": RUNTIMES}))

    async def _create(self, name, kind, runtime):
        assert runtime == RUNTIME
        self.referee.creating(name, self.disk.content)
        if self.chance(0.1):
            return Completed(22, b"", "Could not create the device.")
        # It comes into being even if simctl dies first.
        delay = self.random.uniform(0, 30 if self.chance(0.2) else 1)
        udid = self.add(Sim(name, kind, True, listed_from=trio.current_time() + delay))
        await trio.sleep(delay + self.random.uniform(0, 2))
        return printed("" if self.chance(0.1) else udid)

    async def _delete(self, udid):
        await self.take(3)
        if self.chance(0.15):
            return Completed(1, b"", "The device could not be removed.")
        if sim := self.sims.pop(udid, None):
            self.referee.deleted(udid, sim)
        return OK if sim else self._if_booted(udid)

    async def _boot(self, udid):
        await self.take(1)
        if udid not in self.sims:
            return self._if_booted(udid)
        if self.sims[udid].state != "Shutdown":
            return wrong_state(self.sims[udid].state)
        if self.chance(0.25):
            return Completed(60, b"", "launchd failed to respond.")
        self.boot(udid)
        return OK

    async def _bootstatus(self, udid):
        await self.take(40 if self.chance(0.2) else 3)
        return self._if_booted(udid)

    async def _spawn(self, udid, *_):
        await self.take(0.5)
        return self._if_booted(udid)

    async def _pbpaste(self, udid):
        await self.take(0.5)
        return self._if_booted(udid)

    async def _shutdown(self, udid):
        await self.take(3)
        if (result := self._if_booted(udid)) is OK:
            self.sims[udid].state = "Shutdown"
        return result

    async def _openurl(self, udid, url):
        """The simulation's input action. The URL names the lease that sent it."""
        try:
            await self.take(5)
        finally:
            # Like a real process, it may still act between the signal and its death.
            with trio.CancelScope(shield=True):
                await self.take(50 if self.chance(0.05) else 1)
            self.referee.touched(udid, *url.split(":")[1:])
        return self._if_booted(udid)

    async def _location(self, udid, *_):
        """Set by whoever passes by, with or without a lease, and cleared at hand-over."""
        granted = self.referee.last_granted(udid)
        try:
            await self.take(8)
        finally:
            self.referee.require(
                self.referee.last_granted(udid) == granted, f"{udid} was granted during a change"
            )
        return self._if_booted(udid)

    async def _simslim(self, verb, udid, *options):
        await self.take(0.5 if verb in ("status", "doctor") else 3)
        if (result := self._if_booted(udid)) is not OK:
            return result
        sim = self.sims[udid]
        if verb == "status":
            counts = {"managedDisabled": int(sim.slim), "managedTotal": 1}
            return printed(json.dumps(counts | {"persistent": self.slimming_lasts}))
        if verb == "doctor":
            return printed(json.dumps({"features": [{"id": "push", "ok": not sim.slim}]}))
        if self.chance(0.1):
            return Completed(1, b"", "simslim: launchctl failed")
        sim.slim = verb == "on"
        if "--no-reboot" not in options:
            sim.state = "Shutdown"
            await self.take(3)
            if udid in self.sims:
                self.boot(udid)
        return OK

    def _if_booted(self, udid):
        if udid not in self.sims:
            return Completed(148, b"", f"Invalid device: {udid}")
        return OK if self.sims[udid].state == "Booted" else wrong_state("Shutdown")

    def _footprints(self):
        """In gigabytes."""
        booted = ((udid, sim) for udid, sim in self.sims.items() if sim.state == "Booted")
        return {udid: sim.gigabytes for udid, sim in booted}

    async def _sysctl(self, *names):
        free = max(self.memory_gb - sum(self._footprints().values()), 0)
        values = {"hw.memsize": self.total_gb * GB, "vm.pagesize": GB, "vm.page_free_count": free}
        values["kern.memorystatus_vm_pressure_level"] = self.pressure
        await self.take(8 if self.chance(0.1) else 0.5)
        return printed("\n".join(f"{name}: {values.get(name, 0)}" for name in names))

    async def _pgrep(self, _, pattern):
        lines = (f"{udid[:8]} launchd_sim /{udid}{pattern}" for udid in self._footprints())
        return printed("\n".join(lines))

    async def _top(self, *_):
        return printed("\n".join(f"{udid[:8]} 1 {gb}G" for udid, gb in self._footprints().items()))

    async def _df(self, *_):
        return printed(f"/dev/disk3s5 1 1 {self.disk_gb * 2**20} 50% /")


class NoRecords:
    def read_actions(self, handle):
        return []

    def append_action(self, handle, line):
        pass

    def write_heading(self, handle, content):
        pass


class MemoryDisk:
    """One daemon's view of `world`'s disk. Once it is `dead`, that daemon changes nothing more."""

    state_file = Path("state.json")
    records = NoRecords()

    def __init__(self, world, content):
        self.world = world
        self.content = content
        self.dead = False

    def read_state(self):
        return self.content

    async def write_state(self, content):
        self.world.on_step()
        with trio.CancelScope(shield=True):
            await self.world.take(0.3)
        if self.dead or self.world.chance(0.03):
            raise Failure("storage", "No space left on device")
        self.content = content
        self.world.on_step()

    async def find_artefacts(self, places):
        return []
