"""Converting between the points of a rotated interface and those of the upright display.

idb takes the first where it can resolve the display, and else the second, without saying which.
Its touches and its hit tests go alike, so a hit test tells.
"""

from collections.abc import Iterator

from sim_mcp.screen.model.element import Element
from sim_mcp.screen.model.geometry import Point, Rect

QUARTER_TURNS = {
    "portrait": 0,
    "landscape_left": 1,
    "portrait_upside_down": 2,
    "landscape_right": 3,
}
_MOST_PROBES = 4


def possible_turns(bounds: Rect) -> tuple[int, ...]:
    return (0, 1, 3) if bounds.width > bounds.height else (0, 2)


def turned(point: Point, turns: int, bounds: Rect) -> Point:
    """Where a point of the interface lies on the display."""
    (x, y), width, height = point, bounds.width, bounds.height
    return Point(*((x, y), (y, width - x), (width - x, height - y), (height - y, x))[turns])


def is_proof(frame: Rect | None, point: Point, turns: int, bounds: Rect) -> bool:
    """Whether a hit test that found this frame shows that `turns` is right, and no other is."""
    if not (frame and frame.holds(point)):
        return False
    (x, y), width, height = turned(point, turns, bounds), bounds.width, bounds.height
    landings = ((x, y), (width - y, x), (width - x, height - y), (y, height - x))
    rivals = (rival for rival in possible_turns(bounds) if rival != turns)
    return not any(frame.holds(Point(*landings[rival])) for rival in rivals)


def probes(root: Element, bounds: Rect) -> list[Point]:
    """The middles of small elements, at which a hit test is likely to be proof."""
    frames = [frame for frame in _frames(root) if frame.area and bounds.holds(frame.centre)]
    telling = [
        frame
        for frame in frames
        if all(is_proof(frame, frame.centre, turns, bounds) for turns in possible_turns(bounds))
    ]
    # The last are the likeliest to be in front, unless a keyboard that is not listed is.
    points = [frame.centre for frame in telling]
    return list(dict.fromkeys([*points[-1:], *points[:1], *points[::-1]]))[:_MOST_PROBES]


def _frames(element: Element) -> Iterator[Rect]:
    if element.frame and (element.is_control or element.label):
        yield element.frame
    for child in element.children:
        yield from _frames(child)
