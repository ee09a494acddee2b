"""Which part of a screen a scroll is meant for, where several can scroll."""

from sim_mcp.screen.model import visibility
from sim_mcp.screen.model.element import Element
from sim_mcp.screen.model.geometry import Rect
from sim_mcp.screen.model.motion import wording
from sim_mcp.screen.model.roles import SCROLLERS
from sim_mcp.screen.model.screen import Screen
from sim_mcp.screen.model.selectors import Selector

_SMALLEST_PANE = 0.1
"""As a share of the screen."""
_TALLEST_ROW = 100


def area_of(screen: Screen, element: Element) -> Rect:
    """Where to drag to scroll this container. A row stands for its list, which may have no name."""
    if element.role in SCROLLERS:
        return visibility.open_area(screen, element.index)
    area = visibility.open_area(screen, element.scroller)
    is_a_row = element.frame and element.frame.height < _TALLEST_ROW and not screen.inside(element)
    return (
        area
        if (is_a_row and element.scroller >= 0) or not element.frame
        else area.clipped(element.frame)
    )


def likeliest_first(screen: Screen, sought: Selector | None) -> list[Rect]:
    """The areas of the panes. That with rows like the one sought leads, and then the largest."""
    lists = (n for n in screen.nodes if n.role in SCROLLERS and n.frame and not n.hidden)
    areas = {
        pane: visibility.open_area(screen, pane.index)
        for pane in lists
        if not (screen.is_key(pane) or (screen.alert and not screen.in_alert(pane)))
    }
    # Of two alike the later is in front.
    by_size = sorted(areas, key=lambda pane: (-areas[pane].area, -pane.index))
    panes: list[Element] = []
    for pane in by_size:
        is_large = areas[pane].area > _SMALLEST_PANE * screen.bounds.area
        is_apart = not any(areas[other].holds(areas[pane].centre) for other in panes)
        if areas[pane].area and (not panes or (is_large and is_apart)):
            panes.append(pane)
    if sought:
        panes.sort(key=lambda pane: not any(_is_alike(row, sought) for row in screen.inside(pane)))
    return [areas[pane] for pane in panes] or [visibility.open_area(screen, -1)]


def _is_alike(row: Element, sought: Selector) -> bool:
    pairs = (sought.id, row.id), (sought.label or sought.contains, row.label)
    return any(wanted and text and wording(wanted) == wording(text) for wanted, text in pairs)
