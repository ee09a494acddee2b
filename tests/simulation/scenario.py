"""One run of the real actors. The seed chooses the devices, the agents, the faults and the order.

Safety is checked throughout. Then the faults stop, every agent must get its turn, and nothing may
be left over. Most runs are short and dense, as those find the most for their cost.
"""

import logging
from contextlib import suppress
from itertools import count
from pathlib import Path
from random import Random
from types import SimpleNamespace
from unittest.mock import patch

import trio
from msgspec.structs import replace

from actors import GaveUp, open_tree
from sim_mcp.base.settings import Settings
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.pool.messages import Rescan
from sim_mcp.core.pool_client import memory_reserved
from sim_mcp.core.store import Ledger
from sim_mcp.daemon import catalogue
from sim_mcp.daemon.features import FEATURES
from sim_mcp.daemon.root import ROOT, Root
from sim_mcp.host.home import Home
from tests.simulation.determinism import run_seeded
from tests.simulation.faults import FAULTS
from tests.simulation.referee import Referee
from tests.simulation.world import GB, NAMES, MemoryDisk, World, unwatched_links

HOME = Home(Path("/nowhere/state.json"))
# The most agents, the seconds of faults, and the mean seconds between two: with its share of seeds.
SIZES = {(2, 10, 3): 70, (3, 20, 3): 25, (5, 40, 5): 4.5, (7, 300, 15): 0.5}
POISONED = "no handler for Poison"
DRAIN_SECONDS = 7200
# Time for a sweep, and after it for an idle spell or a deletion.
SETTLING_SECONDS = 900


class Scenario:
    def __init__(self, seed):
        self.random = random = Random(seed)
        [(agents, self.faulty_seconds, self.fault_gap)] = random.choices([*SIZES], SIZES.values())
        self.agents = random.randint(2, agents)
        self.referee = Referee()
        self.names = random.choices(NAMES, k=random.randint(1, 4))
        self.world = World(random, self.names, self.referee)
        self.udids = list(self.world.sims)
        for udid in self.udids:
            if random.random() < 0.15:
                self.world.boot(udid)
        self.world.memory_gb = random.choice([3, 7, 64])
        self.world.total_gb = max(self.world.memory_gb, random.choice([8, 16]))
        self.world.pressure = random.choice([1, 2])
        self.builders = random.choice([0, 0, 1, 3])
        self.world.has_simslim = random.random() < 0.4
        self.world.slimming_lasts = random.random() < 0.8
        self.referee.size_at_boot = self.world.size_at_boot
        self.world.on_step = self.count_step
        self.settings = Settings(
            max_sims=random.randint(0, 3),
            max_created=random.choice([0, 0, 1, 2, 4]),
            idle_shutdown_ms=random.choice([0, 5_000, 100_000]),
            memory_gb=random.choice([0, 0, 0, 7]),
            sweep_ms=20_000,
        )
        self.daemon = None
        self.up, self.killed = trio.Event(), trio.Event()
        self.steps_to_live = random.choice([0, random.randint(1, 60)])
        self.actions = count()

    async def run(self):
        async with trio.open_nursery() as background:
            background.start_soon(self.keep_daemon_running)
            background.start_soon(self.cause_faults)
            with trio.move_on_after(self.faulty_seconds + DRAIN_SECONDS) as limit:
                async with trio.open_nursery() as agents:
                    for number in range(self.agents):
                        agents.start_soon(self.be_an_agent, f"agent-{number}")
                    for _ in range(self.builders):
                        agents.start_soon(self.keep_building)
                while not self.daemon or self.daemon.state.tickets or self.daemon.state.leases:
                    await trio.sleep(130)
            self.referee.require(not limit.cancelled_caught, "the queue did not drain")
            await trio.sleep(SETTLING_SECONDS)
            self.referee.all_over(self.daemon.state, self.world.sims)
            background.cancel_scope.cancel()

    async def keep_daemon_running(self):
        world = self.world
        while True:
            world.disk, self.killed = MemoryDisk(world, world.disk.content), trio.Event()
            daemon = Daemon(HOME, self.settings, {}, world, Ledger.load(world.disk), FEATURES)
            with suppress(GaveUp):
                async with open_tree("root", lambda daemon=daemon: Root(daemon), ROOT):
                    self.referee.restarted(daemon.state)
                    self.daemon = daemon
                    self.up.set()
                    try:
                        await self.killed.wait()
                    finally:
                        self.kill_9()
            self.referee.note("restart")

    def step(self, state, event, now):
        self.count_step()
        return self.referee.step(state, event, now)

    def count_step(self):
        if self.daemon and self.world.faulty:
            self.steps_to_live -= 1
            if self.steps_to_live == 0:
                self.kill_9()

    def kill_9(self):
        """From this instant the daemon starts no program, writes nothing and answers nobody."""
        if self.daemon:
            self.daemon, self.up, self.world.disk.dead = None, trio.Event(), True
            self.killed.set()

    async def call(self, tool, **arguments):
        """Returns {} if the caller hung up, or the daemon died before it answered."""
        while not (daemon := self.daemon):
            await self.up.wait()
        impatient = self.world.chance(0.15)
        with trio.move_on_after(self.random.expovariate(1) if impatient else 1000):
            reply = (await catalogue.call(daemon, catalogue.all_tools(), tool, arguments)).fields
            is_bug = reply.get("code") == "internal" and POISONED not in reply["error"]
            self.referee.require(not is_bug, f"{tool} hit a bug")
            return reply if self.daemon is daemon else {}
        return {}

    async def be_an_agent(self, name):
        for attempts in count():
            await trio.sleep(self.random.uniform(0, 1 + 2 * attempts))
            if grant := await self.get_a_lease(name):
                calm = not self.world.faulty
                await self.use(grant)
                if calm or (not self.world.faulty and self.faulty_seconds <= 20):
                    return

    async def keep_building(self):
        while self.world.faulty:
            await trio.sleep(self.random.uniform(0, 4))
            await self.build()

    async def build(self):
        """It gives up now and then, and dies with its daemon."""
        while not (daemon := self.daemon):
            await self.up.wait()

        async def until_killed(killed):
            await killed.wait()
            nursery.cancel_scope.cancel()

        size = self.random.choice([1, 4, 9]) * GB
        async with trio.open_nursery() as nursery:
            nursery.start_soon(until_killed, self.killed)
            if self.world.chance(0.15):
                nursery.cancel_scope.relative_deadline = self.random.expovariate(1)
            async with memory_reserved(daemon, "a build", size):
                with self.referee.building(daemon, size):
                    await trio.sleep(self.random.uniform(0, 8))
            nursery.cancel_scope.cancel()

    async def get_a_lease(self, name):
        random = self.random
        names = NAMES if self.settings.max_created else self.names
        wishes = [{"udid": random.choice(self.udids)}, {"device": random.choice(names)}]
        wanted = random.choice([*wishes, {"platform": "iOS"}])
        fresh = bool(self.settings.max_created) and "udid" not in wanted and random.random() < 0.3
        request = {"session_id": name, "ttl_ms": random.choice([8_000, 120_000]), "fresh": fresh}
        request |= wanted
        if self.world.has_simslim:
            request["slim"] = random.choice([None, None, None, True, False])
        if random.random() < 0.5:
            request["request_id"] = str(next(self.actions))
        reply = await self.call("lease_acquire", **request, queue=random.random() < 0.9)
        if not reply and "request_id" in request:
            reply = await self.call("lease_acquire", **request)
        ticket_id = reply.get("ticket_id")
        while ticket_id and "lease_id" not in reply:
            if self.world.chance(0.05):
                await self.call("queue_cancel", ticket_id=ticket_id)
                return None
            await trio.sleep(random.uniform(0, 3))
            reply = await self.call("queue_status", ticket_id=ticket_id, wait_sec=300)
            self.referee.require(reply.get("code") != "unknown_ticket", "a ticket was lost")
            if reply.get("code") not in (None, "interrupted", "storage"):
                return None
        if "lease_id" not in reply:
            return None
        self.referee.told(reply, fresh=fresh)
        return reply

    async def use(self, grant):
        async def touch():
            await trio.sleep(self.random.uniform(0, 4))
            url = f"touch:{grant['handle']}:{next(self.actions)}"
            reply = await self.call("app_open_url", lease_id=grant["lease_id"], url=url)
            self.referee.require(reply.get("code") != "unknown_lease", "a grant was lost")

        async with trio.open_nursery() as nursery:
            for _ in range(self.random.randint(1, 2) if self.world.faulty else 0):
                nursery.start_soon(touch)
            await trio.sleep(self.random.uniform(0, 6))
            if self.builders and self.random.random() < 0.4:
                await self.build()
            if not self.world.chance(0.15):
                await self.call("lease_release", lease_id=grant["lease_id"])

    async def cause_faults(self):
        random, world = self.random, self.world
        async with trio.open_nursery() as faults:
            faults.cancel_scope.relative_deadline = self.faulty_seconds
            while True:
                await trio.sleep(random.expovariate(1 / self.fault_gap))
                faults.start_soon(self.suffer, random.choice(FAULTS))
        world.faulty, world.disk_gb = False, 100
        # Sweeps of a Mac where nothing happens would be most of a run's cost.
        self.settings = replace(self.settings, sweep_ms=600_000)
        while True:
            await self.send_the_person_home()
            await trio.sleep(300)

    async def suffer(self, fault):
        await fault(self, self.random.choice(list(self.world.sims)))

    async def send_the_person_home(self):
        """They shut down theirs, and whatever the daemon can no longer tell from theirs."""
        while not self.daemon:
            await self.up.wait()
        self.daemon.settings = self.settings
        devices, noticed = self.daemon.state.devices, False
        for udid, sim in self.world.sims.items():
            if sim.state == "Booted" and not (
                udid in devices and devices[udid].custody.booted_here
            ):
                sim.state, noticed = "Shutdown", True
        if noticed:
            self.daemon.pool.signal(Rescan())


class CrashWatch(logging.Handler):
    """Supervision would hide a real bug among the crashes that the scenario causes."""

    def __init__(self, referee):
        super().__init__(logging.ERROR)
        self.referee = referee

    def emit(self, record):
        if record.exc_info and POISONED not in str(record.exc_info[1]):
            self.referee.require(False, self.format(record))


def simulate(seed):
    """Returns the referee, with its fouls and the history of the run."""
    scenario = Scenario(seed)
    secrets = SimpleNamespace(token_hex=lambda size: scenario.random.randbytes(size).hex())
    with (
        unwatched_links(),
        patch("sim_mcp.core.pool.actor.step", scenario.step),
        patch("sim_mcp.core.pool_client.secrets", secrets),
        patch.object(logging.Logger, "warning", lambda *_: None),
        patch.object(logging.root, "handlers", [CrashWatch(scenario.referee)]),
    ):
        run_seeded(seed, scenario.run)
    return scenario.referee
