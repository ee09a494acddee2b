"""Judging a hit test: would a touch at that point go to the element that is meant?"""

from sim_mcp.screen.model.element import Element
from sim_mcp.screen.model.geometry import Point
from sim_mcp.screen.model.motion import wording
from sim_mcp.screen.model.roles import SCROLLERS
from sim_mcp.screen.model.screen import Screen

_SAME_PLACE = 2


def is_overlapped(screen: Screen, element: Element, point: Point) -> bool:
    """Whether the tree has anything else there that might be in front."""
    for other in screen.nodes:
        if not (other.frame and other.frame.holds(point)) or other.holds(element):
            continue
        if element.holds(other):
            if other.is_control and other.ref:
                return True
        elif other.ref or (other.index > element.index and other.frame != screen.bounds):
            return True
    return False


def counterpart(screen: Screen, hit: Element) -> Element | None:
    """The node of the tree that a hit test found. Of several alike, the last is in front."""
    alike = [node for node in screen.nodes if _is_same(node, hit)]
    return max(alike, key=lambda node: (bool(node.ref), node.index), default=None)


def listed_for(screen: Screen, hit: Element) -> Element | None:
    """The listed element that the hit is, or is a part of."""
    node = counterpart(screen, hit)
    while node and not node.ref:
        node = screen.nodes[node.parent] if node.parent > 0 else None
    return node


def obstruction(screen: Screen, element: Element, hit: Element) -> Element | None:
    """What would take the touch in place of the element, or None if the element would.

    A hit test may answer with a part of a control, or with the row that it fills.
    """
    if not (found := counterpart(screen, hit)):
        return None if _is_unlisted_part(hit, element) else hit
    if found is element:
        return None
    if found.holds(element):
        is_backdrop = found.role in SCROLLERS or found.frame == screen.bounds
        takes_it = (
            found.is_control and found.ref and element.is_control and not _fills(element, found)
        )
        return (
            found
            if takes_it or (is_backdrop and (element.is_control or not element.children))
            else None
        )
    owner = _control_of(screen, found)
    if element.holds(found) and (owner is None or owner.holds(element) or _fills(owner, element)):
        return None
    if owner and owner.holds(element) and not element.is_control:
        return None
    return owner if owner and not owner.holds(element) else found


def confirms(screen: Screen, element: Element, hit: Element) -> bool:
    """Whether the hit is the element or its control, whatever the tree has over it."""
    found = counterpart(screen, hit)
    is_its_own = not found or element.holds(found) or _control_of(screen, element) is found
    return is_its_own and not obstruction(screen, element, hit)


def _is_same(node: Element, hit: Element) -> bool:
    if not (node.frame and hit.frame and node.frame.resembles(hit.frame, _SAME_PLACE)):
        return False
    if hit.id not in ("", node.id):
        return False
    if hit.label and hit.label == node.label:
        return True
    may_have_ticked = (node.restless or hit.id) and wording(hit.label) == wording(node.label)
    return node.native_role == hit.native_role and bool(not hit.label or may_have_ticked)


def _is_unlisted_part(hit: Element, element: Element) -> bool:
    """Whether the hit is a part that the tree lacks, such as the switch of a listed row."""
    if not (hit.frame and element.frame and hit.label in ("", element.label)):
        return False
    is_inside = hit.frame.clipped(element.frame).resembles(hit.frame, _SAME_PLACE)
    return is_inside and hit.id in ("", element.id) and hit.role == element.role


def _control_of(screen: Screen, node: Element) -> Element | None:
    """The listed control that a touch on this node goes to."""
    while not (node.is_control and node.ref):
        if node.parent < 0:
            return None
        node = screen.nodes[node.parent]
    return node


def _fills(part: Element, whole: Element) -> bool:
    if part.role == whole.role == "switch":
        return True
    return bool(part.frame and whole.frame and 2 * part.frame.area > whole.frame.area)
