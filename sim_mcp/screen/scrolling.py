"""Scrolling: choosing the pane, and strokes that stay within it and move nothing else."""

import math
from functools import partial

from msgspec.structs import replace

from sim_mcp.base.errors import Code, Failure
from sim_mcp.screen import held_touch
from sim_mcp.screen.call import ScreenCall
from sim_mcp.screen.driver import Ability
from sim_mcp.screen.model import hits, listing, matching, panes, visibility
from sim_mcp.screen.model.commands import Scroll
from sim_mcp.screen.model.diff import compare
from sim_mcp.screen.model.element import Element
from sim_mcp.screen.model.geometry import Point, Rect
from sim_mcp.screen.model.roles import DRAGGABLE, FIELDS
from sim_mcp.screen.model.screen import Screen
from sim_mcp.screen.settling import settle

SECONDS_FOR_A_ROUND = 5

_ABOVE_KEYBOARD = 0.45
"""The share of the screen that no keyboard reaches. In landscape one takes over half."""
_STROKE_SHARE = 0.7
_SHORTEST_STROKE = 60
_TAP_SLOP = 20
"""A shorter stroke might count as a tap."""
_STROKES_UNSEEN = 4
_WAYS = {"down": (0, 1), "up": (0, -1), "right": (1, 0), "left": (-1, 0)}


async def scroll(call: ScreenCall, command: Scroll) -> Element | None:
    """Scroll. With `until`, return that element once the current reading lists it."""
    screen = await call.current()
    call.driver.require(Ability.TOUCH)
    areas = panes.likeliest_first(screen, command.until)
    if command.within:
        screen, container = await call.find(command.within)
        if not (areas := [panes.area_of(screen, container)])[0].area:
            message = f"{listing.name(container)} does not show, so it cannot be scrolled."
            raise Failure("offscreen", f"{message} Bring it into view first.")
    if not command.until:
        await _scroll_once(call, screen, areas[0], command)
        return None
    while not (found := await call.matches(screen, command.until)):
        if not areas:
            missing = matching.absent(screen, command.until)
            message = f"Scrolling {command.direction} has reached the end. {missing}"
            raise Failure(missing.code, message, **missing.details, outcome="done")
        if call.time_left < SECONDS_FOR_A_ROUND:
            message = f"Time ran out before {command.until} showed. Repeat the call to go on."
            raise Failure(Code.TIMEOUT, message, outcome="done")
        await _scroll_once(call, screen, areas[0], command)
        earlier, screen = screen, await come_to_rest(call)
        if not compare(earlier, screen).has_scrolled(areas[0]):
            del areas[0]
    return next((each for each in found if visibility.aim(screen, each)), found[0])


async def _scroll_once(call: ScreenCall, screen: Screen, area: Rect, command: Scroll) -> None:
    low = Point(area.centre.x, area.centre.y + _STROKE_SHARE * area.height / 2)
    if may_be_under_unlisted_keyboard(call, screen, low):
        hit = await call.driver.hit_test(low)
        if hit and not hits.counterpart(screen, hit):
            area = above_any_keyboard(screen, area)
    across, down = _WAYS[command.direction]
    distance = command.distance or _STROKE_SHARE * (area.width if across else area.height)
    shift = Point(across * distance, down * distance)
    await move_content(call, screen, area, area.centre, shift, counts=True)


async def come_to_rest(call: ScreenCall) -> Screen:
    """The screen after a stroke. At the end of a list, the content springs back for a while."""
    if call.driver.reads_are_cheap:
        await settle(call, lambda diff: True)
    return await call.current()


def may_be_under_unlisted_keyboard(call: ScreenCall, screen: Screen, point: Point) -> bool:
    """Whether a keyboard that no tree lists may cover a point. Any field may have raised one."""
    if not call.driver.can(Ability.HIT_TEST) or point.y <= screen.bounds.height * _ABOVE_KEYBOARD:
        return False
    has_a_field = any(element.role in FIELDS for element in screen.elements)
    return has_a_field and not (screen.keyboard or call.state.keyboards_are_listed)


def above_any_keyboard(screen: Screen, area: Rect) -> Rect:
    return area.clipped(replace(screen.bounds, height=screen.bounds.height * _ABOVE_KEYBOARD))


def stroke(screen: Screen, area: Rect, lane: Point, shift: Point) -> tuple[Point, Point, int]:
    """The start, end and number of the strokes within `area` that bring `shift` into view."""
    distance = math.hypot(*shift)
    across, down = shift.x / distance, shift.y / distance
    longest = _STROKE_SHARE * (area.width if across else area.height)
    if longest < _TAP_SLOP or not area.area:
        raise Failure(Code.COVERED, "There is too little room to scroll in. Use ui_swipe.")
    count = math.ceil(distance / longest - 0.01) or 1
    half = min(max(distance / count, _SHORTEST_STROKE), longest) / 2
    middle = Point(area.centre.x, lane.y) if across else Point(lane.x, area.centre.y)
    start = Point(middle.x + across * half, middle.y + down * half)
    end = Point(middle.x - across * half, middle.y - down * half)
    return (*_clear_of_knobs(screen, area, start, end), count) if down else (start, end, count)


async def move_content(
    call: ScreenCall, screen: Screen, area: Rect, lane: Point, shift: Point, *, counts: bool = False
) -> None:
    start, end, count = stroke(screen, area, lane, shift)
    call.notes["scrolled"] = None if counts else True
    for _ in range(count if counts else min(count, _STROKES_UNSEEN)):
        call.strokes.append((*start, *end))
        await held_touch.send_gesture(
            call, partial(call.driver.scroll, start, end), end, counts=counts
        )
        if call.time_left < SECONDS_FOR_A_ROUND:
            call.notes["warning"] = "Time ran out for scrolling. Repeat the call to go on."
            break


def _clear_of_knobs(screen: Screen, area: Rect, start: Point, end: Point) -> tuple[Point, Point]:
    """A stroke that begins on a slider, a picker or a floating button would not scroll."""
    knobs = [visibility.hot_area(screen, e) for e in screen.elements if e.role in DRAGGABLE]
    knobs += [cover.frame for cover in screen.covers if cover.is_control and cover.frame]
    for x in (start.x, area.x + area.width * 0.75, area.x + 10):
        if not any(knob.holds(Point(x, start.y)) for knob in knobs):
            return Point(x, start.y), Point(x, end.y)
    return start, end
