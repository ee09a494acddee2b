"""`scroll` and `scrollUntilVisible`."""

import trio

from sim_mcp.base.errors import Code, Failure
from sim_mcp.features.flows.model import matching, values
from sim_mcp.features.flows.model import steps as s
from sim_mcp.features.flows.running.context import RunContext, not_found
from sim_mcp.features.flows.running.keyboard import has_unlisted_keyboard
from sim_mcp.screen import scrolling
from sim_mcp.screen.call import ScreenCall
from sim_mcp.screen.model import commands as c
from sim_mcp.screen.model import listing, panes, visibility
from sim_mcp.screen.model.diff import compare
from sim_mcp.screen.model.element import Element
from sim_mcp.screen.model.geometry import Point, Rect
from sim_mcp.screen.model.screen import Screen

_SCROLL_SHARE = 0.4
_STROKE_SHARE = 0.6
_NEAR_THE_MIDDLE = 0.2
_ROUNDING = 0.01
_WAYS = {"down": (0, 1), "up": (0, -1), "right": (1, 0), "left": (-1, 0)}


async def scroll(run: RunContext, step: s.Scroll) -> None:
    call = run.screen_call()
    await run.answer_prompts(call)
    await run.send(call, c.Scroll(distance=(await call.current()).bounds.height * _SCROLL_SHARE))


async def scroll_until_visible(run: RunContext, step: s.ScrollUntilVisible) -> None:
    seconds = values.whole_number(step.timeout) / 1000
    call, moved_at = run.screen_call(seconds), trio.current_time()
    deadline, is_stuck = moved_at + seconds, False

    async def candidates(screen: Screen) -> list[Element]:
        return await run.matches(screen, step.element)

    while True:
        found, screen = await run.until(call, candidates, 0), await call.current()
        best = max(found, key=lambda each: matching.share_in_view(screen, each), default=None)
        share = matching.share_in_view(screen, best) if best else 0
        is_enough = share > 0 and share + _ROUNDING >= step.visibility_percentage / 100
        if best and is_enough and not (step.center_element and _is_short(screen, best, step)):
            return
        now = trio.current_time()
        if best and is_stuck and visibility.aim(screen, best):
            where = "short of the middle" if is_enough else f"with {share:.0%} in view"
            run.warn(f"The list ended and left {listing.name(best)} {where}.")
            return
        # A list that has ended may be loading more.
        if now >= deadline or (is_stuck and now - moved_at >= run.condition_seconds):
            if is_enough:
                return
            raise _failure(screen, step, best, share, is_stuck=is_stuck)
        area = await _stroke(call, screen, step, best)
        is_stuck = not compare(screen, await scrolling.come_to_rest(call)).has_scrolled(area)
        moved_at = moved_at if is_stuck else trio.current_time()
        run.interacted()


async def _stroke(
    call: ScreenCall, screen: Screen, step: s.ScrollUntilVisible, found: Element | None
) -> Rect:
    """Bring the element to the middle of its list, or scroll on. Returns the area scrolled."""
    across, down = _WAYS[step.direction]
    if found and found.scroller >= 0:
        area = visibility.open_area(screen, found.scroller)
    else:
        areas = panes.likeliest_first(screen, None)
        area = next((each for each in areas if each.holds(screen.bounds.centre)), areas[0])
    if await has_unlisted_keyboard(call, screen):
        area = scrolling.above_any_keyboard(screen, area)
    shift = Point(across * area.width * _STROKE_SHARE, down * area.height * _STROKE_SHARE)
    lane = area.centre
    if found:
        middle = matching.frame_of(screen, found).clipped(screen.bounds).centre
        needed = Point(
            abs(across) * (middle.x - area.centre.x), abs(down) * (middle.y - area.centre.y)
        )
        shift = needed if any(needed) else shift
        lane = middle if across and area.holds(middle) else lane
    call.sent = False
    await scrolling.move_content(call, screen, area, lane, shift, counts=True)
    return area


def _is_short(screen: Screen, element: Element, step: s.ScrollUntilVisible) -> bool:
    """Whether it has yet to come near the middle of the screen."""
    (across, down), bounds = _WAYS[step.direction], screen.bounds
    x, y = matching.frame_of(screen, element).centre
    beyond = across * (x - bounds.centre.x) / bounds.width
    return beyond + down * (y - bounds.centre.y) / bounds.height >= _NEAR_THE_MIDDLE


def _failure(
    screen: Screen,
    step: s.ScrollUntilVisible,
    found: Element | None,
    share: float,
    *,
    is_stuck: bool,
) -> Failure:
    why = "has reached the end" if is_stuck else "ran out of time: raise `timeout`"
    lead = f"Scrolling {step.direction} {why}."
    if found:
        return Failure(Code.COVERED, f"{lead} {listing.name(found)} has {share:.0%} in view.")
    missing = not_found(screen, step.element)
    return Failure(missing.code, f"{lead} {missing}", **missing.details)
