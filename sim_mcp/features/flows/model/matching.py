"""Maestro's selectors, over our screen.

They differ from those of the `ui_*` tools: letter case does not count, several matches are no
error, and every node takes part, whether it is listed or not.
"""

import operator
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

from sim_mcp.features.flows.model import values
from sim_mcp.features.flows.model.patterns import Patterns
from sim_mcp.features.flows.model.steps import Selector
from sim_mcp.screen.model import listing, visibility
from sim_mcp.screen.model.element import Element
from sim_mcp.screen.model.geometry import Rect
from sim_mcp.screen.model.roles import TOGGLES
from sim_mcp.screen.model.screen import Screen

Test = Callable[[Element], bool]

_LEAST_SHARE_ON_SCREEN = 0.1
_LONG_TEXT = 200
_SQUARE_WITHIN = 0.03


def matches(screen: Screen, selector: Selector) -> list[Element]:
    """The visible matches, in the tree's order. With an `index` there is at most one."""
    return _Matcher(screen).among(visible_nodes(screen), selector)


def visible_nodes(screen: Screen) -> list[Element]:
    """Those with a tenth on screen, or with such a descendant. Covers do not count.

    The root is left out, or the app's own name would be visible on every page.
    """
    is_visible = [False] * len(screen.nodes)
    for node in reversed(screen.nodes[1:]):
        if is_visible[node.index] or (not node.hidden and _is_on_screen(screen, node)):
            is_visible[node.index] = is_visible[node.parent] = True
    return [node for node in screen.nodes[1:] if is_visible[node.index]]


def frame_of(screen: Screen, node: Element) -> Rect:
    """Its frame, or that of the nearest ancestor which has one."""
    while not node.frame and node.parent >= 0:
        node = screen.nodes[node.parent]
    return node.frame or Rect()


def control_for(screen: Screen, node: Element) -> Element:
    """The listed control that a touch on an unlisted node is meant for, or else the node."""
    if node.ref:
        return node
    inner = screen.inside(node)
    if len(inner) == 1 and inner[0].is_control and inner[0].frame and node.frame:
        return inner[0] if node.frame.resembles(inner[0].frame, 8) else node
    return next((each for each in _ancestors(screen, node) if each.is_control and each.ref), node)


def share_in_view(screen: Screen, node: Element) -> float:
    """How much of it no edge, bar or keyboard hides, out of as much as could fit."""
    frame, room = frame_of(screen, node), visibility.viewport(screen, node.scroller)
    if node.scroller >= 0 and not screen.in_alert(node):
        room = visibility.open_area(screen, node.scroller)
    most = min(frame.width, room.width) * min(frame.height, room.height)
    return frame.clipped(room).area / most if most > 0 else 0


def text_of(node: Element) -> str:
    """What `copyTextFrom` takes."""
    return node.value or node.placeholder or node.label


def describe(selector: Selector) -> str:
    def worded(value: object) -> str:
        if isinstance(value, Selector):
            return f"({describe(value)})"
        if isinstance(value, tuple):
            return " and ".join(map(worded, value))
        return listing.quoted(value, 200) if isinstance(value, str) else str(value).lower()

    keys = zip(selector.__struct_encode_fields__, selector.__struct_fields__, strict=True)
    given = ((key, getattr(selector, name)) for key, name in keys)
    return ", ".join(f"{key} {worded(value)}" for key, value in given if value not in (None, ()))


class _Matcher:
    def __init__(self, screen: Screen) -> None:
        self._screen = screen
        self._patterns = Patterns()

    def among(self, nodes: Sequence[Element], selector: Selector) -> list[Element]:
        if selector.child_of:
            parents = self.among(nodes, selector.child_of)
            nodes = [node for node in nodes if parents and parents[0].holds(node)]
        found = list(nodes)
        if tests := list(self._own_tests(selector)):
            found = self._deepest([node for node in nodes if all(test(node) for test in tests)])
        for relation in self._relations(nodes, selector) if found else ():
            found = list(filter(relation, found))
        if selector.index is None:
            return found
        found.sort(key=lambda node: (self._frame(node).y, self._frame(node).x))
        index = int(values.number(selector.index))
        return [found[index]] if -len(found) <= index < len(found) else []

    def _frame(self, node: Element) -> Rect:
        return frame_of(self._screen, node)

    def _own_tests(self, wanted: Selector) -> Iterator[Test]:
        slack = wanted.tolerance or 0
        if wanted.enabled is not None:
            yield lambda node: node.enabled == wanted.enabled
        if wanted.selected is not None:
            yield lambda node: node.selected == wanted.selected
        if wanted.focused is not None:
            yield lambda node: node.focused == wanted.focused
        if wanted.checked is not None:
            yield lambda node: (node.role in TOGGLES and node.value == "1") == wanted.checked
        if (width := wanted.width) is not None:
            yield lambda node: abs(int(self._frame(node).width) - width) <= slack
        if (height := wanted.height) is not None:
            yield lambda node: abs(int(self._frame(node).height) - height) <= slack
        if "text" in wanted.traits:
            yield lambda node: bool(node.value or node.label)
        if "long-text" in wanted.traits:
            yield lambda node: len(node.value or node.label) > _LONG_TEXT
        if "square" in wanted.traits:
            yield lambda node: _is_square(self._frame(node))
        if (id := wanted.id) is not None:
            yield lambda node: self._has_id(node, id)
        if (text := wanted.text) is not None:
            yield lambda node: self._has_text(node, text)

    def _has_id(self, node: Element, pattern: str) -> bool:
        forms = {node.id, node.id.rpartition("/")[2]}
        return any(self._patterns.matches(pattern, form) for form in forms if form)

    def _has_text(self, node: Element, pattern: str) -> bool:
        texts = {node.label, node.placeholder, node.value}
        forms = texts | {text.replace("\n", " ") for text in texts}
        return any(f == pattern or self._patterns.matches(pattern, f) for f in forms if f)

    def _deepest(self, found: list[Element]) -> list[Element]:
        """Drop each match that holds another, and each title that its row's switch has taken."""
        inner = [n for n, after in pairwise(found) if not n.holds(after)]
        inner += found[-1:]
        switches = {(n.parent, n.label) for n in inner if n.role == "switch"}
        return [n for n in inner if not (n.decorative and (n.parent, n.label) in switches)]

    def _relations(self, nodes: Sequence[Element], wanted: Selector) -> Iterator[Test]:
        sides = (
            (wanted.below, "y", operator.gt, min),
            (wanted.above, "y", operator.lt, max),
            (wanted.right_of, "x", operator.gt, min),
            (wanted.left_of, "x", operator.lt, max),
        )
        # Each test is used before the next is made, so none sees a later loop's names.
        for anchor, axis, is_past, loosest in sides:
            if anchor:
                edges = [getattr(self._frame(each), axis) for each in self.among(nodes, anchor)]
                edge = loosest(edges, default=float("nan"))
                yield lambda node: is_past(getattr(self._frame(node), axis), edge)  # noqa: B023
        if wanted.contains_child:
            parents = {child.parent for child in self.among(nodes, wanted.contains_child)}
            yield lambda node: node.index in parents
        for each in wanted.contains_descendants:
            places = [found.index for found in self.among(nodes, each)]
            yield lambda node: _holds_any(node, places)  # noqa: B023


def _holds_any(node: Element, places: Sequence[int]) -> bool:
    following = bisect_right(places, node.index)
    return following < len(places) and places[following] < node.end


def _is_on_screen(screen: Screen, node: Element) -> bool:
    if not screen.bounds.area:
        return True
    frame = frame_of(screen, node)
    shown = frame.clipped(screen.bounds).area
    return shown > 0 and shown >= min(frame.area * _LEAST_SHARE_ON_SCREEN, screen.bounds.area)


def _is_square(frame: Rect) -> bool:
    return bool(frame.area) and abs(1 - frame.width / frame.height) < _SQUARE_WITHIN


def _ancestors(screen: Screen, node: Element) -> Iterator[Element]:
    while node.parent > 0:
        yield (node := screen.nodes[node.parent])
