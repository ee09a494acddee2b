"""What the debugger adds to the daemon."""

import trio

from sim_mcp.core.lease.context import LeaseContext
from sim_mcp.features.apps.launch_hooks import LaunchHooks
from sim_mcp.features.debugger import attaching, doctor
from sim_mcp.features.debugger.actor import NAME
from sim_mcp.features.debugger.lldb_dap import LLDB_DAP, locate
from sim_mcp.features.debugger.observer import StopObserver
from sim_mcp.features.debugger.state import DebugState, recap
from sim_mcp.features.debugger.tools import (
    breakpoints,
    evaluating,
    inspecting,
    running,
    sessions,
    symbols,
)
from sim_mcp.toolkit.feature import Feature, OptionalProgram


async def _start(lease: LeaseContext) -> None:
    """Take part in the lease's launches and inputs, and go on from where a restart left it."""
    state = DebugState.of(lease)
    state.load(lease)
    state.debugger = None
    LaunchHooks.of(lease)[NAME] = attaching.AttachAtLaunch(lease)
    lease.observers.add(NAME, StopObserver(lease))
    attaching.tell_of_loss(lease, "sim-mcp restarted")
    if state.plan.suspended:
        await attaching.wake(lease.daemon, lease.udid)
        state.plan.suspended = None
        state.save(lease)
    with trio.move_on_after(attaching.LOOK_UP_SECONDS):
        await attaching.rejoin(lease)


FEATURE = Feature(
    lease_state=(DebugState,),
    on_lease_start=_start,
    on_hand_over=attaching.wake,
    recap=recap,
    toolsets=tuple(
        m.toolset for m in (breakpoints, evaluating, inspecting, running, sessions, symbols)
    ),
    checks={doctor.NAME: doctor.check},
    programs=(OptionalProgram(LLDB_DAP, "the debug_* tools", locate=locate),),
)
