"""Getting a finger to an element and to nothing else, or saying what is in the way.

The tree proposes a point, and a hit test has the last word: always where one is cheap, and
otherwise whenever the tree leaves room for doubt.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial

from sim_mcp.base.errors import Code, Failure
from sim_mcp.screen import scrolling
from sim_mcp.screen.call import ScreenCall, require_usable
from sim_mcp.screen.driver import Ability
from sim_mcp.screen.model import hits, listing, matching, visibility
from sim_mcp.screen.model.diff import compare
from sim_mcp.screen.model.element import Element
from sim_mcp.screen.model.geometry import Point, Rect
from sim_mcp.screen.model.roles import FIELDS
from sim_mcp.screen.model.screen import Screen
from sim_mcp.screen.model.selectors import Selector

FURTHEST_SCREENS = 25

_POINTS_TRIED = 3
_LOOKS_AGAIN = 4
_EDGE = 130
"""What covers a list this near its edge is a bar or a header, which its rows can scroll out of."""


async def point_on(
    call: ScreenCall, screen: Screen, element: Element, furthest_screens: float = FURTHEST_SCREENS
) -> Point:
    """Where a touch reaches it, once it has been scrolled into view. Raises if it cannot be."""
    call.driver.require(Ability.TOUCH)
    stuck, looks = False, 0
    while True:
        found = await _find_point(call, screen, element)
        if isinstance(found, Point):
            return found
        if found and not found.index and looks < _LOOKS_AGAIN and call.driver.reads_are_cheap:
            # The hit is not in the tree, so the screen may have moved on since it was read.
            looks, earlier, screen = looks + 1, screen, await scrolling.come_to_rest(call)
            element = _same(screen, element)
            if compare(earlier, screen).extent != "nothing":
                continue
        area = _room_to_scroll(screen, element, found)
        shift = _shift_into(screen, area, element)
        too_far = math.hypot(*shift) > furthest_screens * screen.bounds.height
        if stuck or too_far or not any(shift) or call.time_left < scrolling.SECONDS_FOR_A_ROUND:
            return await _last_resort(call, screen, element, found, shift)
        if not await _scroll(call, screen, element, area, shift, is_in_doubt=found is not None):
            raise out_of_reach(screen, element, found, shift)
        former, screen = element, await scrolling.come_to_rest(call)
        element = _same(screen, element)
        stuck = element.frame == former.frame


async def expose(
    call: ScreenCall, screen: Screen, control: Element, points_on: Callable[[Rect], Sequence[Point]]
) -> Element:
    """The control as it is once a touch reaches it at each of these points of its frame."""
    await point_on(call, screen, control)
    for may_scroll in (True, False):
        control, cover = _same(screen := await call.current(), control), None
        free, points = visibility.free_area(screen, control), points_on(control.frame or Rect())
        for point in points if call.driver.can(Ability.HIT_TEST) else ():
            if call.driver.reads_are_cheap or _is_in_doubt(call, screen, control, point):
                cover = cover or await _cover_at(call, screen, control, point)
        if free and all(map(free.holds, points)) and not cover:
            return control
        area = visibility.open_area(screen, control.scroller)
        shift = Point(0, points[0].y - area.centre.y)
        if not (
            may_scroll
            and shift.y
            and await _scroll(call, screen, control, area, shift, is_in_doubt=True)
        ):
            break
        await scrolling.come_to_rest(call)
    raise out_of_reach(screen, control, cover)


async def bring_into_view(call: ScreenCall, element: Element) -> None:
    await point_on(call, await call.current(), element, math.inf)
    screen = await call.current()
    call.notes["found"] = listing.line(screen, screen.by_ref[element.ref])


def _same(screen: Screen, element: Element) -> Element:
    """The element in a later reading, which may have an alert over it."""
    now = matching.resolve(screen, Selector(ref=element.ref))
    if element.enabled:
        require_usable(screen, now)
    return now


async def _find_point(call: ScreenCall, screen: Screen, element: Element) -> Point | Element | None:
    """A point that reaches it, or what a hit test found in the way, or None if it does not show."""
    driver, hot = call.driver, visibility.hot_area(screen, element)
    can_ask = driver.can(Ability.HIT_TEST)
    if not (free := None if element.hidden else visibility.free_area(screen, element)):
        # The tree does not say which of two things is in front, and asking beats scrolling.
        is_worth_asking = can_ask and driver.reads_are_cheap and not screen.alert
        if is_worth_asking and not visibility.is_off_screen(screen, element):
            if element.hidden:
                return await _cover_at(call, screen, element, hot.centre) or hot.centre
            return await _confirmed_middle(call, screen, element)
        return None
    if not (
        can_ask and (driver.reads_are_cheap or _is_in_doubt(call, screen, element, free.centre))
    ):
        return free.centre
    first_cover = None
    for _ in range(_POINTS_TRIED):
        if not (cover := await _cover_at(call, screen, element, free.centre)):
            return free.centre
        first_cover = first_cover or cover
        free = free.without(cover.frame) if cover.frame and cover.index else Rect()
        if not visibility.is_enough(free, hot):
            break
    return first_cover


def _is_in_doubt(call: ScreenCall, screen: Screen, element: Element, point: Point) -> bool:
    if screen.is_key(element):
        return False
    is_low = scrolling.may_be_under_unlisted_keyboard(call, screen, point)
    return is_low or hits.is_overlapped(screen, element, point)


async def _cover_at(
    call: ScreenCall, screen: Screen, element: Element, point: Point
) -> Element | None:
    """What would take a touch there in its place. Its `index` is 0 if the tree does not have it."""
    if hit := await call.unless_halted(partial(call.driver.hit_test, point)):
        return hits.obstruction(screen, element, hit)
    # What a tree lists answers a hit test, unless something with no accessibility lies over it.
    return Element("group")


async def _confirmed_middle(call: ScreenCall, screen: Screen, element: Element) -> Point | None:
    shown = visibility.hot_area(screen, element).clipped(screen.bounds)
    if not (shown.area and call.driver.can(Ability.HIT_TEST)):
        return None
    hit = await call.unless_halted(partial(call.driver.hit_test, shown.centre))
    return shown.centre if hit and hits.confirms(screen, element, hit) else None


async def _last_resort(
    call: ScreenCall, screen: Screen, element: Element, cover: Element | None, shift: Point
) -> Point:
    """What covers what is partly inferred, so the device has the last word before a refusal."""
    if not cover and (point := await _confirmed_middle(call, screen, element)):
        return point
    raise out_of_reach(screen, element, cover, shift)


def _is_keyboard(screen: Screen, cover: Element) -> bool:
    """A flat tree's hit test calls a key a button, and a gap between keys nothing at all."""
    if cover.role in ("key", "keyboard") or (cover.index and screen.is_key(cover)):
        return True
    upper = scrolling.above_any_keyboard(screen, screen.bounds)
    is_low = not cover.frame or cover.frame.y > upper.bottom
    return not cover.index and is_low and any(e.role in FIELDS for e in screen.elements)


def _room_to_scroll(screen: Screen, element: Element, cover: Element | None) -> Rect:
    """Where the element has to be brought. It is empty if scrolling would not free it."""
    area = visibility.open_area(screen, element.scroller)
    if not cover:
        return area
    if _is_keyboard(screen, cover):
        return scrolling.above_any_keyboard(screen, area)
    if element.scroller < 0 or not cover.frame or (cover.index and element.holds(cover)):
        return Rect()
    edge = min(_EDGE, area.height / 3)
    middle = Rect.between(area.x, area.y + edge, area.right, area.bottom - edge)
    return Rect() if cover.frame.meets(middle) else middle


async def _scroll(
    call: ScreenCall,
    screen: Screen,
    element: Element,
    area: Rect,
    shift: Point,
    *,
    is_in_doubt: bool,
) -> bool:
    """Move the element's own list. Returns false, having sent nothing, if a stroke might not.

    On a sheet it would dismiss that, and sideways on a row it would be a swipe to delete.
    """
    if shift.x and element.scroller < 0:
        return False
    lane = element.frame.centre if element.frame and shift.x else area.centre
    floats = (c for c in screen.covers if c.is_control and c.frame and c.frame.meets(area))
    if call.driver.can(Ability.HIT_TEST) and (
        call.driver.reads_are_cheap or is_in_doubt or any(floats)
    ):
        start, _, _ = scrolling.stroke(screen, area, lane, shift)
        hit = await call.unless_halted(partial(call.driver.hit_test, start))
        found, pane = hit and hits.counterpart(screen, hit), screen.nodes[max(element.scroller, 0)]
        upper = scrolling.above_any_keyboard(screen, area)
        if hit and not found and upper != area and _is_keyboard(screen, hit):
            shift = _shift_into(screen, upper, element)
            return any(shift) and await _scroll(
                call, screen, element, upper, shift, is_in_doubt=True
            )
        if (hit or is_in_doubt) and not (found and (pane.holds(found) or found.holds(pane))):
            return False
    await scrolling.move_content(call, screen, area, lane, shift)
    return True


def out_of_reach(
    screen: Screen, element: Element, cover: Element | None = None, shift: Point | None = None
) -> Failure:
    name, covers = listing.name(element), visibility.covers_of(screen, element)
    if screen.in_alert(element) and not element.frame:
        return Failure(Code.COVERED, f"{name} has no known place. Press it with ui_alert.")
    if (cover and cover.is_control and _is_keyboard(screen, cover)) or screen.keyboard in covers:
        advice = "Put it away first, for instance with ui_key return."
        if cover and not cover.index and cover.role != "key":
            advice = f"A hit test found {listing.name(cover)} there. {advice}"
        return Failure(Code.COVERED, f"{name} is under the keyboard. {advice}")
    if not cover and visibility.is_off_screen(screen, element):
        far = f"{name} is off screen, about {math.hypot(*shift or ()):,.0f} points away,"
        advice = "Use ui_scroll or ui_swipe, a search field or a deep link."
        return Failure("offscreen", f"{far} and was not scrolled into view. {advice}")
    why = "has no place that shows"
    if cover := cover or next(iter(covers), None):
        is_named = (cover.label or cover.id or cover.is_control) and cover is not screen.root
        why = f"is covered by {listing.name(cover) if is_named else 'a view that has no name'}"
    advice = "Close that, or pass wait_timeout; or check with ui_screenshot, and use x and y."
    return Failure(Code.COVERED, f"{name} {why}. {advice}")


def _shift_into(screen: Screen, area: Rect, element: Element) -> Point:
    """How far the view must travel to have the element in its middle, along one axis."""
    if not (element.frame and area.area):
        return Point(0, 0)
    x, y = visibility.hot_area(screen, element).centre
    if not area.y <= y < area.bottom:
        return Point(0, y - area.centre.y)
    return Point(0 if area.x <= x < area.right else x - area.centre.x, 0)
