"""Fingers that stay on the screen: one that is held down, and that of a gesture which was cut off.

Left there, either would turn the next tap, perhaps the next holder's, into a drag. So its place is
written down, and it is lifted before the next gesture or when the lease ends.
"""

from collections.abc import Awaitable, Callable
from functools import partial

import trio

from sim_mcp.base.errors import Failure
from sim_mcp.core import undo_log
from sim_mcp.core.actor import DaemonActor
from sim_mcp.core.lease.context import HELPER, Workspace
from sim_mcp.screen import provider
from sim_mcp.screen.call import Turn
from sim_mcp.screen.driver import Ability
from sim_mcp.screen.model.geometry import Point
from sim_mcp.screen.state import memory_of

NAME = "finger"
LIFT_SECONDS = HELPER.stop_allowance - 1


class Finger(DaemonActor):
    """It does nothing but lift, as it stops. That is before the older helpers that it needs do."""

    def __init__(self, space: Workspace) -> None:
        self._space = space

    async def cleanup(self) -> None:
        space, memory = self._space, memory_of(self._space.route)
        if not (point := memory.finger or memory.stray_finger):
            return
        memory.finger = memory.stray_finger = None
        problem = "It took too long."
        with trio.move_on_after(LIFT_SECONDS):
            try:
                await provider.driver_for(space).finger(point, down=False)
                _note(space, None)
                return
            except Failure as failure:
                problem = str(failure)
        advice = f"If the first tap acts as a drag, repeat it. {problem}"
        undo_log.note_leftover(
            space.daemon, space.udid, f"may have left a finger at {point}. {advice}"
        )


def resume(space: Workspace) -> None:
    """Take over a finger that an earlier daemon did not live to lift."""
    if place := space.daemon.ledger.traces(space.udid).helpers.get(NAME):
        memory_of(space.route).stray_finger = Point(*place)
        space.helpers.ensure(NAME, partial(Finger, space))


async def move(turn: Turn, point: Point, *, down: bool) -> None:
    await _lift_stray(turn)
    turn.memory.finger = point
    _note(turn.space, point)
    turn.space.helpers.ensure(NAME, partial(Finger, turn.space))
    await turn.send(partial(turn.driver.finger, point, down=down))
    if not down:
        turn.memory.finger = None
        _note(turn.space, None)


async def send_gesture(
    turn: Turn, deliver: Callable[[], Awaitable[None]], end: Point, *, counts: bool = True
) -> None:
    """`Turn.send` for touches that end with the finger lifted at `end`."""
    if not turn.driver.can(Ability.FINGER):
        await turn.send(deliver, counts=counts)
        return
    await _lift_stray(turn)
    turn.memory.stray_finger = end
    if not turn.driver.lifts_when_cut_off:
        _note(turn.space, end)
    turn.space.helpers.ensure(NAME, partial(Finger, turn.space))
    try:
        await turn.send(deliver, counts=counts)
        turn.memory.finger = turn.memory.stray_finger = None
    except Failure as failure:
        if failure.details.get("outcome") == "refused":
            turn.memory.stray_finger = None
        raise
    finally:
        _note(turn.space, turn.memory.finger or turn.memory.stray_finger)


async def _lift_stray(turn: Turn) -> None:
    point, turn.memory.stray_finger = turn.memory.stray_finger, None
    if point:
        try:
            await turn.driver.finger(point, down=False)
        except Failure as failure:
            turn.notes["warning"] = f"An earlier touch may have left a finger at {point}. {failure}"


def _note(space: Workspace, point: Point | None) -> None:
    undo_log.note_helper(space.daemon, space.udid, NAME, point and list(point))
