"""The memory budget, in bytes. The Mac is measured for it only while somebody looks."""

from sim_mcp.core.actor import now
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.model import memory
from sim_mcp.core.model.new_simulators import created
from sim_mcp.core.model.records import State
from sim_mcp.core.pool.messages import MeasureMemory
from sim_mcp.toolkit import Fields


def keep_fresh(daemon: Daemon) -> None:
    if not memory.current_reading(daemon.state, now()):
        daemon.pool.signal(MeasureMemory())


def budget(state: State) -> Fields | None:
    reading = state.reading
    if not reading or reading.problem:
        return None
    simulators = sum(reading.footprints.values())
    return {
        "total": reading.total,
        "simulators": simulators,
        "others": max(reading.total - reading.available - simulators, 0),
        "booting": memory.promised(state, reading),
        "reserved": memory.reserved(state),
        "headroom": memory.HEADROOM,
        "spare": max(int(memory.to_spare(state, reading)), 0),
        "expected": state.footprints,
        "first_guess": memory.FIRST_GUESS,
        "pressure": reading.pressure,
        "limit": state.rules.memory_budget or None,
        "is_short": memory.is_short(state),
        "reservations": [
            {"title": each.title, "size": each.size, "waiting": each.reason}
            for each in state.reservations.values()
        ],
        "created": len(created(state)),
        "max_created": state.rules.max_created,
    }
