"""The screen that a launch, a link, a rotation or a new setting has led to."""

import time
from collections.abc import Callable
from functools import partial

import trio

from sim_mcp.base.actions import Action
from sim_mcp.base.errors import Failure
from sim_mcp.core.lease.context import LeaseContext
from sim_mcp.screen.acting import Report
from sim_mcp.screen.call import POLL_SECONDS, ScreenCall
from sim_mcp.screen.model import listing
from sim_mcp.screen.model.alerts import alert_text
from sim_mcp.screen.model.screen import Screen
from sim_mcp.screen.record import pictures
from sim_mcp.screen.settling import QUIET_SECONDS, settle, watch

Test = Callable[[ScreenCall, Screen], bool]

LAUNCH_SECONDS = 5
LONGEST_SECONDS = 12
"""The work has been done, and its answer must not be lost to a screen that is slow."""


def shown_by(pid: int) -> Test:
    return lambda call, screen: call.pid in (pid, None) or screen.alert is not None


def other_than(before: Screen | None) -> Test:
    return lambda call, screen: not before or screen.place != before.place or bool(screen.alert)


async def show(
    lease: LeaseContext, action: Action, has_arrived: Test | None, patience: float = QUIET_SECONDS
) -> Report:
    """The whole screen, once it passes the test or `patience` is over. It never fails."""
    try:
        call = ScreenCall(lease, action)
    except Failure as failure:
        return Report({"note": f"The screen cannot be shown. {failure}"})
    call.state.jumped_at = time.time()
    call.state.is_disturbed = True
    call.state.inputs_sent += 1
    with trio.move_on_after(LONGEST_SECONDS):
        await watch(call, partial(_await, call, has_arrived, patience))
    pictures.request(call)
    if not (screen := call.screen) or screen.is_blank:
        note = "The screen could not be read yet. Use ui_wait or ui_describe."
        return Report({"note": None if call.is_halted() else note})
    action.changes = text = listing.render(screen)
    return Report({"alert": alert_text(screen), "note": screen.notice or None}, text)


async def _await(call: ScreenCall, has_arrived: Test | None, patience: float) -> None:
    deadline = trio.current_time() + patience
    while True:
        is_last = trio.current_time() >= deadline
        await settle(call)
        if is_last or not (has_arrived and call.screen) or has_arrived(call, call.screen):
            return
        call.state.refs.leave_page()
        await trio.sleep(POLL_SECONDS)
