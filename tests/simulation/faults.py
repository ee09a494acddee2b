"""What goes wrong around the daemon, and to it. Each fault is given the UDID of some simulator."""

import trio

from actors import Message
from sim_mcp.base.errors import Failure
from sim_mcp.core import pool_client
from tests.simulation.world import Sim


class Poison(Message):
    """No actor has a handler for it."""


async def crash_an_actor(scenario, _):
    if scenario.daemon:
        everyone = list(scenario.daemon.root._children)
        for ref in everyone:
            everyone += ref._children
        if everyone:
            scenario.random.choice(everyone).signal(Poison())


async def kill_9(scenario, _):
    """At one of the next transitions, programs or writes, just before it or just after."""
    scenario.steps_to_live = scenario.random.randint(1, 25)


async def switch(scenario, udid):
    world = scenario.world
    if world.sims[udid].state == "Booted":
        world.sims[udid].state = "Shutdown"
    else:
        world.boot(udid)


async def force(scenario, udid):
    await scenario.call("sim_shutdown", udid=udid, force=True)


async def boot(scenario, udid):
    await scenario.call("sim_boot", udid=udid)


async def relocate(scenario, udid):
    await scenario.call("sim_configure", udid=udid, force=True, location="1,2")


async def prune(scenario, _):
    if scenario.daemon:
        try:
            await pool_client.prune(scenario.daemon)
        except Failure as failure:
            scenario.referee.note("prune", failure.code)


async def imitate(scenario, udid):
    """The person clones a simulator, name and all, or names one as the daemon would."""
    sim = scenario.world.sims[udid]
    if sim.by_daemon and sim.listed_from <= trio.current_time():
        sim.cloned = True
        scenario.world.add(Sim(sim.name, sim.kind))
    elif not sim.by_daemon:
        scenario.world.add(Sim(f"{sim.name} (sim-mcp 00000000)", sim.kind))


async def remove(scenario, udid):
    """The person deletes one of the daemon's, or it drops off the list for a while."""
    sim = scenario.world.sims[udid]
    if not sim.by_daemon or sim.cloned:
        return
    if scenario.random.random() < 0.5:
        del scenario.world.sims[udid]
    else:
        sim.listed_from = trio.current_time() + 30


async def squeeze(scenario, _):
    scenario.world.memory_gb = scenario.random.randint(0, 12)
    scenario.world.pressure = scenario.random.choice([1, 2, 2, 4])
    scenario.world.disk_gb = scenario.random.choice([1, 100, 100])


FAULTS = [*[crash_an_actor, kill_9] * 3, *[switch, relocate] * 2]
FAULTS += [force, boot, prune, imitate, remove, squeeze]
