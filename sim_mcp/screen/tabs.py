"""Finding a tab in a bar that lists no buttons, as many do."""

from sim_mcp.base.errors import Code, Failure
from sim_mcp.screen import touch_point
from sim_mcp.screen.call import ScreenCall
from sim_mcp.screen.driver import Ability
from sim_mcp.screen.model import hits, visibility
from sim_mcp.screen.model.element import Element
from sim_mcp.screen.model.geometry import Point, Rect
from sim_mcp.screen.model.roles import normalise
from sim_mcp.screen.model.screen import Screen
from sim_mcp.screen.model.selectors import Selector

_PROBES = 16


def is_unlisted(screen: Screen, selector: Selector) -> bool:
    wants_tab = selector.role and normalise(selector.role) == "tab" and selector.index is not None
    return bool(wants_tab and screen.last("tabbar") and not screen.last("tab"))


async def point_on(call: ScreenCall, screen: Screen, selector: Selector) -> Point:
    """The point of a tab. The tabs are counted by hit tests, unless the count is given."""
    bar, index = screen.last("tabbar"), selector.index or 0
    assert bar
    if not visibility.aim(screen, bar):
        raise touch_point.out_of_reach(screen, bar)
    frame, can_ask = bar.frame or Rect(), call.driver.can(Ability.HIT_TEST)
    y = frame.y + min(frame.height / 2, 25)
    if selector.count and index < selector.count:
        point = Point(frame.x + frame.width * (index + 0.5) / selector.count, y)
        hit = await call.driver.hit_test(point) if can_ask else None
        if hit and not _is_part_of(screen, bar, hit):
            raise touch_point.out_of_reach(screen, bar, hit)
        return point
    tabs, x = 0, frame.x + 30
    for _ in range(_PROBES if can_ask and not selector.count else 0):
        if x >= frame.right:
            break
        hit = await call.driver.hit_test(Point(x, y))
        if not (hit and hit.is_control and hit.frame and _is_part_of(screen, bar, hit)):
            x += 30
        elif tabs == index:
            return Point(hit.frame.centre.x, y)
        else:
            tabs, x = tabs + 1, max(x, hit.frame.right) + 15
    if count := selector.count or tabs:
        raise Failure(Code.NOT_FOUND, f"The tab bar has {count} tabs, and the first is tab[0].")
    advice = f"Count them on ui_screenshot, and pass the selector tab[{index}/COUNT]."
    raise Failure(Code.NOT_FOUND, f"The tab bar does not say how many tabs it has. {advice}")


def _is_part_of(screen: Screen, bar: Element, hit: Element) -> bool:
    if found := hits.counterpart(screen, hit):
        return bar.holds(found)
    return bool(hit.frame and bar.frame and hit.frame.y >= bar.frame.y - 4 and hit.role != "key")
