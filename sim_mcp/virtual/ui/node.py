"""One element of a screen. Screens are rebuilt from their app's state for every read or touch."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator, Sequence
    from typing import TypeAlias

    Point: TypeAlias = tuple[float, float]
    Frame: TypeAlias = tuple[float, float, float, float]
    # A handler is told where the finger went down and where it came up. For a pinch, it is told
    # how far apart the fingers were, before and after, as the points' x.
    Handler: TypeAlias = Callable[[Point, Point], object]


class Node:
    """`on` maps tap, double_tap, long_press, swipe and pinch to handlers.

    `type` is the flat tree's. An unlisted node is drawn and takes touches, but is left out of that
    tree. `style` says how to draw a node whose type does not.
    """

    # The flat tree lists its children in its place.
    loose = False
    # Whether the typed tree lists it; and its type and traits there, where they do not follow.
    typed = True
    kind: str | None = None
    traits: Sequence[str] = ()
    # What it belongs to, if not the screen's content: bar, toolbar, cover or keyboard.
    part: str | None = None
    # How far it has scrolled, and how far it can.
    scroll: tuple[float, float] | None = None
    # It is laid out from right to left.
    mirrored = False
    # For an alert: what it hides from the flat tree, and whether it is the system's.
    behind: Sequence[Node] = ()
    system = False
    # Takes a value that is set through accessibility.
    setter: Callable[[str], object] | None = None

    def __init__(
        self,
        type: str,
        frame: Frame,
        label: str | None = None,
        *,
        id: str | None = None,
        value: str | float | None = None,
        subrole: str | None = None,
        enabled: bool = True,
        listed: bool = True,
        style: str | None = None,
        children: Sequence[Node] = (),
        **on: Handler,
    ) -> None:
        self.type = type
        self.frame = frame
        self.label = label
        self.id = id
        self.value = value
        self.subrole = subrole
        self.enabled = enabled
        self.listed = listed
        self.style = style
        self.children = children
        self.on = on

    def having(self, **attributes: object) -> Node:
        vars(self).update(attributes)
        return self

    @property
    def name(self) -> str | None:
        return self.id or self.label

    @property
    def centre(self) -> Point:
        x, y, width, height = self.frame
        return x + width / 2, y + height / 2

    def listing(self) -> list[Node]:
        """Its children in the flat tree."""
        listed = [
            each
            for child in self.children
            if child.listed
            for each in (child.listing() if child.loose else [child])
        ]
        if self.type == "Application":
            # A real tree has the navigation bar first, and a keyboard's backdrop after its keys.
            listed.sort(key=lambda node: (node.part != "bar", node.style == "keyboard"))
        return listed

    def walk(self) -> Iterator[Node]:
        """This node and all that the flat tree lists under it."""
        yield self
        for child in self.listing():
            yield from child.walk()

    def hit(self, point: Point) -> Node | None:
        """What the flat tree's hit test finds: what is really there, listed or not."""
        path = self.under(point)
        found = (node for node in path if node.listed or node.type != "Group")
        return next((node for node in found if not node.loose), None)

    def under(self, point: Point) -> list[Node]:
        """The frontmost node at a point, then its ancestors. Later siblings are in front."""
        if not contains(self.frame, point):
            return []
        for child in reversed(self.children):
            if path := child.under(point):
                return [*path, self]
        return [self]


def contains(frame: Frame, point: Point) -> bool:
    x, y, width, height = frame
    return x <= point[0] < x + width and y <= point[1] < y + height


def ignore(start: Point, end: Point) -> None:
    """A handler that keeps a touch from reaching anything else."""
