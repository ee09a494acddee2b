"""One reading of a screen, and the choice of which of its nodes are worth listing."""

import unicodedata
from collections.abc import Hashable
from functools import cached_property

from sim_mcp.base.errors import Code, Failure
from sim_mcp.screen.model.element import Element, Tree
from sim_mcp.screen.model.geometry import Rect
from sim_mcp.screen.model.roles import BARS, CONTROLS, SCROLLERS

MAX_NODES = 50_000
MAX_DEPTH = 200

_ALWAYS_LISTED = CONTROLS | {"alert", "keyboard", "tabbar", "progress"}
_MOST_COVERS = 64


def too_large() -> Failure:
    return Failure(
        Code.TOO_LARGE,
        f"The screen's tree is past the limit of {MAX_NODES:,} nodes or {MAX_DEPTH} levels. "
        "Use ui_screenshot, and act by x and y.",
    )


class Screen:
    def __init__(self, tree: Tree) -> None:
        self.root = tree.root
        self.raw = tree.raw
        self.notice = tree.notice
        self.context = tree.context or tree.root.label.strip()
        self.bounds = tree.root.frame or Rect()
        self.nodes: list[Element] = []
        """Every node, parents first."""
        self.elements: list[Element] = []
        """The nodes that are listed, and so have refs."""
        self.read_at = 0.0
        self.place = 0
        """Readings of the same page of the same app share this number."""
        self._listed: set[Hashable] = set()
        self._add(tree.root, None, 1)

    def _add(self, node: Element, owner: Element | None, level: int) -> None:
        # `owner` is the nearest listed ancestor.
        node.index = len(self.nodes)
        if node.index >= MAX_NODES or level > MAX_DEPTH:
            raise too_large()
        self.nodes.append(node)
        if node.value:
            node.mask()
        if node.index and _is_worth_listing(node, owner) and self._is_first_mention(node):
            node.depth = owner.depth + 1 if owner else 0
            self.elements.append(owner := node)
        scroller = node.index if node.role in SCROLLERS else node.scroller
        for child in node.children:
            child.parent, child.scroller = node.index, scroller
            self._add(child, owner, level + 1)
        node.end = len(self.nodes)

    def _is_first_mention(self, node: Element) -> bool:
        """A view that two containers claim is in the tree twice."""
        if node.identity is not None or not (node.frame and (node.label or node.id)):
            return True
        known = len(self._listed)
        self._listed.add((node.role, node.label, node.id, node.value, node.frame, node.hidden))
        return len(self._listed) > known

    @property
    def is_blank(self) -> bool:
        return not self.elements

    @cached_property
    def by_ref(self) -> dict[str, Element]:
        return {element.ref: element for element in self.elements}

    @cached_property
    def by_slot(self) -> dict[Hashable, Element]:
        return {element.slot: element for element in self.elements if element.slot}

    @cached_property
    def is_mirrored(self) -> bool:
        """Whether the layout runs right to left: by its back button, or else by its script."""
        if back := next((e.frame for e in self.elements if e.id == "BackButton"), None):
            return back.centre.x > self.bounds.centre.x
        texts = (e.label[:40] for e in self.elements[:100] if e.is_control or e.role == "heading")
        kinds = [unicodedata.bidirectional(character) for text in texts for character in text]
        return kinds.count("R") + kinds.count("AL") > kinds.count("L")

    @property
    def is_between_pages(self) -> bool:
        """Whether a whole page lies partly off the side, as during a push or a pop."""
        width, height = self.bounds.width, self.bounds.height
        return any(
            abs(frame.width - width) < 1
            and frame.height > height / 2
            and 1 < abs(frame.x) < width - 1
            for node in self.nodes
            if node.children and (frame := node.frame)
        )

    @cached_property
    def alert(self) -> Element | None:
        return self.last("alert")

    @cached_property
    def keyboard(self) -> Element | None:
        return self.last("keyboard")

    @cached_property
    def title(self) -> str:
        """What the navigation bar says, or else the first heading that does not scroll."""
        bar = next((n for n in self.nodes if n.role == "navbar" and not n.hidden), None)
        for node in self.nodes[bar.index : bar.end] if bar else ():
            if node.role in ("heading", "text") and node.label and not node.restless:
                return node.label
        fixed = (e for e in self.elements if e.role == "heading" and e.scroller < 0)
        return next(
            (e.label for e in fixed if not (e.hidden or e.restless or self.in_alert(e))), ""
        )

    @cached_property
    def covers(self) -> list[Element]:
        """What stays put while content scrolls under it: bars first, then floating controls."""
        fixed = [n for n in self.nodes if n.scroller < 0 and n.frame and not n.hidden]
        fixed = [node for node in fixed if not node.decorative]
        bars = [node for node in fixed if node.role in BARS]
        return [*bars, *(node for node in fixed if node.role in CONTROLS)][:_MOST_COVERS]

    def last(self, role: str) -> Element | None:
        return next((e for e in reversed(self.elements) if e.role == role and not e.hidden), None)

    def inside(self, container: Element) -> list[Element]:
        return [node for node in self.nodes[container.index + 1 : container.end] if node.ref]

    def in_alert(self, element: Element) -> bool:
        return bool(self.alert and self.alert.holds(element))

    def is_key(self, element: Element) -> bool:
        keyboard = self.keyboard
        return bool(keyboard and keyboard is not element and keyboard.holds(element))


def _is_worth_listing(node: Element, owner: Element | None) -> bool:
    is_always_listed = node.role in _ALWAYS_LISTED
    if node.decorative or not (is_always_listed or node.label.strip() or node.value or node.id):
        return False
    if node.frame and not (node.frame.width > 0 and node.frame.height > 0):
        return False
    if is_always_listed:
        return True
    if owner and node.role != "heading" and _adds_nothing(node, owner):
        return False
    return not any(_only_wraps(node, child) for child in node.children)


def _adds_nothing(node: Element, to: Element) -> bool:
    return (
        node.label in ("", to.label)
        and node.id in ("", to.id)
        and node.value in ("", to.value, to.label)
        and (node.hidden or not to.hidden)
    )


def _only_wraps(node: Element, child: Element) -> bool:
    return (
        child.role in CONTROLS
        and _adds_nothing(node, child)
        and bool(node.frame and child.frame and child.frame.area)
        and bool(node.frame and child.frame and node.frame.resembles(child.frame, 8))
    )
