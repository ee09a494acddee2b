"""Where a finger must land to reach an element, and what is in its way."""

from sim_mcp.screen.model.element import Element
from sim_mcp.screen.model.geometry import Point, Rect
from sim_mcp.screen.model.roles import BARS
from sim_mcp.screen.model.screen import Screen

_SWITCH_ROW_WIDTH = 100
_SWITCH_WIDTH = 62
_SMALLEST_SLIVER = 12
_SUGGESTIONS = 45
"""The height of the row over the keys, which a keyboard's frame may leave out."""


def hot_area(screen: Screen, element: Element) -> Rect:
    """The part that reacts. A switch's frame is often its whole row, of which only the end does."""
    frame = element.hot or element.frame or Rect()
    if element.role == "switch" and frame.width > _SWITCH_ROW_WIDTH:
        left = frame.x if screen.is_mirrored else frame.right - _SWITCH_WIDTH
        return Rect(left, frame.y, _SWITCH_WIDTH, frame.height)
    return frame


def viewport(screen: Screen, scroller: int) -> Rect:
    """The part of the screen in which the content of this scroller can show."""
    area = screen.bounds
    while scroller >= 0:
        node = screen.nodes[scroller]
        if node.frame and node.frame.area:
            area = area.clipped(node.frame)
        scroller = node.scroller
    return area


def is_off_screen(screen: Screen, element: Element) -> bool:
    if not (element.frame and screen.bounds.area):
        return False
    if not element.frame.meets(screen.bounds):
        return True
    hot = hot_area(screen, element)
    return not is_enough(hot.clipped(viewport(screen, element.scroller)), hot)


def covers_of(screen: Screen, element: Element) -> list[Element]:
    """What lies in front of some of the element, frontmost first."""
    if screen.is_key(element) or element is screen.keyboard:
        return []
    if screen.alert and not screen.in_alert(element) and not element.holds(screen.alert):
        return [screen.alert]
    candidates = [screen.keyboard] if screen.keyboard else []
    if element.scroller >= 0 and not screen.in_alert(element):
        candidates += screen.covers
    hot = hot_area(screen, element)
    return [c for c in candidates if c.frame and c.frame.meets(hot) and not element.holds(c)]


def free_area(screen: Screen, element: Element) -> Rect | None:
    """The part of it that a touch can reach, by the tree's account. None if that is too little."""
    hot = hot_area(screen, element)
    free = hot.clipped(viewport(screen, element.scroller))
    for cover in covers_of(screen, element):
        if cover is screen.alert:
            return None
        free = free.without(cover.frame or Rect())
    return free if is_enough(free, hot) else None


def aim(screen: Screen, element: Element) -> Point | None:
    """The point to touch, or None if too little of the element can be reached."""
    free = free_area(screen, element)
    return free.centre if free else None


def open_area(screen: Screen, scroller: int) -> Rect:
    """Where a finger can drag this scroller's content."""
    area = viewport(screen, scroller)
    if (keys := screen.keyboard and screen.keyboard.frame) and keys.meets(screen.bounds):
        area = area.without(Rect.between(keys.x, keys.y - _SUGGESTIONS, keys.right, keys.bottom))
    for cover in screen.covers:
        if cover.frame and (cover.role in BARS or cover.frame.width > area.width / 2):
            area = area.without(cover.frame) if scroller >= 0 or not cover.is_control else area
    return area


def element_at(screen: Screen, point: Point) -> Element | None:
    """The frontmost by the tree's account: a control if there is one, and the smallest."""
    there = [e for e in screen.elements if e.frame and e.frame.holds(point) and not e.hidden]
    there.sort(key=lambda e: (not e.is_control, e.frame.area if e.frame else 0, -e.index))
    for element in there:
        covers = covers_of(screen, element)
        if not any(c is screen.alert or (c.frame and c.frame.holds(point)) for c in covers):
            return element
    return None


def is_enough(part: Rect, whole: Rect) -> bool:
    return bool(part.area) and (
        part.height >= min(_SMALLEST_SLIVER, whole.height / 2)
        and part.width >= min(_SMALLEST_SLIVER, whole.width / 2)
    )
