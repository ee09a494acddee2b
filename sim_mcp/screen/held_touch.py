"""Fingers that stay on the screen: one that is held down, and that of a gesture which was cut off.

Left there, either would turn the next tap, perhaps the next holder's, into a drag. So its place is
written down, and it is lifted before the next gesture or when the lease ends.
"""

from collections.abc import Awaitable, Callable
from functools import partial

import trio

from sim_mcp.base.errors import Failure
from sim_mcp.core import undo_log
from sim_mcp.core.actor import HELPER, DaemonActor
from sim_mcp.core.lease.context import LeaseContext
from sim_mcp.core.undo_log import HelperRecord
from sim_mcp.screen import provider
from sim_mcp.screen.call import ScreenCall
from sim_mcp.screen.driver import Ability
from sim_mcp.screen.model.geometry import Point
from sim_mcp.screen.state import screen_state

NAME = "finger"
_SAVED = HelperRecord(NAME, Point)
LIFT_SECONDS = HELPER.stop_allowance - 1


class HeldTouch(DaemonActor):
    """An actor whose one job is to lift the lease's finger as it stops."""

    def __init__(self, lease: LeaseContext) -> None:
        self._lease = lease

    async def cleanup(self) -> None:
        lease, state = self._lease, screen_state(self._lease.live)
        if not (point := state.finger or state.stray_finger):
            return
        state.finger = state.stray_finger = None
        problem = "It took too long."
        with trio.move_on_after(LIFT_SECONDS):
            try:
                await provider.driver_for(lease).finger(point, down=False)
                _note(lease, None)
                return
            except Failure as failure:
                problem = str(failure)
        advice = f"If the first tap acts as a drag, repeat it. {problem}"
        undo_log.note_leftover(
            lease.daemon, lease.udid, f"may have left a finger at {point}. {advice}"
        )


async def resume(lease: LeaseContext) -> None:
    """Take over a finger that an earlier daemon did not live to lift."""
    if place := _SAVED.read(lease.daemon, lease.udid):
        screen_state(lease.live).stray_finger = place
        lease.helpers.ensure(NAME, partial(HeldTouch, lease))


async def move(call: ScreenCall, point: Point, *, down: bool) -> None:
    await _lift_stray(call)
    call.state.finger = point
    _note(call.lease, point)
    call.lease.helpers.ensure(NAME, partial(HeldTouch, call.lease))
    await call.send(partial(call.driver.finger, point, down=down))
    if not down:
        call.state.finger = None
        _note(call.lease, None)


async def send_gesture(
    call: ScreenCall, deliver: Callable[[], Awaitable[None]], end: Point, *, counts: bool = True
) -> None:
    """Send touches that end with the finger lifted at `end`, as `ScreenCall.send` does."""
    if not call.driver.can(Ability.FINGER):
        await call.send(deliver, counts=counts)
        return
    await _lift_stray(call)
    call.state.stray_finger = end
    if not call.driver.lifts_when_cut_off:
        _note(call.lease, end)
    call.lease.helpers.ensure(NAME, partial(HeldTouch, call.lease))
    try:
        await call.send(deliver, counts=counts)
        call.state.finger = call.state.stray_finger = None
    except Failure as failure:
        if failure.outcome == "refused":
            call.state.stray_finger = None
        raise
    finally:
        _note(call.lease, call.state.finger or call.state.stray_finger)


async def _lift_stray(call: ScreenCall) -> None:
    point, call.state.stray_finger = call.state.stray_finger, None
    if point:
        try:
            await call.driver.finger(point, down=False)
        except Failure as failure:
            call.notes["warning"] = f"An earlier touch may have left a finger at {point}. {failure}"


def _note(lease: LeaseContext, point: Point | None) -> None:
    _SAVED.note(lease.daemon, lease.udid, point)
