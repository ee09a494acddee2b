"""Waiting for the screen to come to rest after an input."""

from collections.abc import Awaitable, Callable

import trio

from sim_mcp.base.errors import Failure
from sim_mcp.screen.call import GLANCE_SECONDS, POLL_SECONDS, Interrupted, ScreenCall
from sim_mcp.screen.model.diff import Diff, compare
from sim_mcp.screen.model.screen import Screen

QUIET_SECONDS = 0.8
"""Nothing has changed only if a reading that began this long after the input says so."""
SETTLE_SECONDS = 3
"""After this long a screen that is still moving is shown as it is."""

_FEWEST_READS_BEFORE_GIVING_UP = 5


async def settle(
    call: ScreenCall,
    is_a_result: Callable[[Diff], bool] = lambda diff: diff.is_a_result,
    *,
    since: Screen | None = None,
    glides: bool = False,
) -> None:
    """Read until the screen shows a result, or none is coming, and it has stopped moving.

    A slow driver's one reading is trusted, unless the content `glides` on after the input.
    """
    before, sent_at = since or call.before, trio.current_time()
    if call.unreadable or (before and before.is_blank):
        await call.read(GLANCE_SECONDS)
        return
    earlier, reads = None, 0
    while True:
        began = trio.current_time()
        after, is_late, reads = await call.look(), began - sent_at >= QUIET_SECONDS, reads + 1
        diff = compare(before, after) if before else None
        has_result = not diff or is_a_result(diff)
        is_in_doubt = diff and diff.extent != "nothing" and not diff.is_a_result
        is_at_rest = is_late or not after.is_between_pages
        if glides or is_in_doubt or call.driver.reads_are_cheap:
            is_at_rest &= bool(earlier and compare(earlier, after).extent == "nothing")
        is_over = is_late and not (diff and is_in_doubt and diff.may_be_a_clock)
        if is_at_rest and (has_result or is_over):
            return
        if began - sent_at > SETTLE_SECONDS and reads >= _FEWEST_READS_BEFORE_GIVING_UP:
            call.notes.setdefault("warning", "The screen was still changing.")
            return
        earlier = after
        gap = call.driver.settle_seconds or (0 if has_result or is_over else POLL_SECONDS)
        if not (has_result or is_late or call.driver.reads_are_cheap):
            gap = min(2 * POLL_SECONDS, sent_at + QUIET_SECONDS - began)
        await trio.sleep_until(began + gap)


async def watch(call: ScreenCall, look: Callable[[], Awaitable[None]]) -> None:
    """Read an input's result. No trouble in that makes the action a failure."""
    try:
        try:
            await call.unless_blocked(look)
        except Interrupted:
            call.screen = None
            if not call.is_halted():
                await call.read(GLANCE_SECONDS)
    except Failure as failure:
        call.screen = None
        if not call.is_halted():
            call.notes["warning"] = f"The input was sent, but its result is not known. {failure}"
