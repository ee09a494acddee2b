"""The pool's own slow work: measuring the Mac, and creating a simulator."""

import logging

from sim_mcp.base.errors import Failure
from sim_mcp.core.actor import now
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.model.events import Created, CreationFailed, Measured
from sim_mcp.core.model.new_simulators import low_disk
from sim_mcp.core.model.records import Identity, MemoryReading
from sim_mcp.kinds.simulator import resources
from sim_mcp.kinds.simulator.simctl import Simctl

log = logging.getLogger(__name__)


async def measure(daemon: Daemon) -> Measured:
    generation = daemon.state.generation
    disk = await _free_disk(daemon) if daemon.state.rules.max_created else None
    try:
        total, available, pressure = await resources.memory(daemon.runner)
    except Failure as failure:
        return Measured(MemoryReading(generation, now(), problem=str(failure), free_disk=disk))
    try:
        footprints = await resources.footprints(daemon.runner)
    except Failure as failure:
        log.warning("cannot measure the simulators: %s", failure)
        footprints = {}
    return Measured(
        MemoryReading(
            generation, now(), total, available, footprints, free_disk=disk, pressure=pressure
        )
    )


async def create(daemon: Daemon, simulator: Identity) -> Created | CreationFailed:
    attempted = False
    try:
        if refusal := low_disk(await _free_disk(daemon)):
            raise refusal
        # A simulator that is made without its record on disk could never be told from the person's.
        await daemon.ledger.flush()
        attempted = True
        udid = await Simctl(daemon.runner).create(simulator)
    except Failure as failure:
        log.warning("cannot create %s: %s", simulator.title, failure)
        return CreationFailed(simulator.name, failure, attempted)
    log.info("created %s as %s", simulator.title, udid)
    return Created(simulator.name, udid)


async def _free_disk(daemon: Daemon) -> int | None:
    try:
        return await resources.free_disk(daemon.runner, daemon.environment.get("HOME", "/"))
    except Failure as failure:
        log.warning("cannot measure the disk: %s", failure)
        return None
