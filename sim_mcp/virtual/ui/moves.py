"""Changes to a whole page of nodes: mirroring it, and sliding it sideways."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from .node import Handler, Node


def mirror(nodes: Sequence[Node], width: float) -> None:
    """Lay them out from right to left. Their handlers still see points from left to right."""

    def mirrored(handler: Handler) -> Handler:
        return lambda start, end: handler((width - start[0], start[1]), (width - end[0], end[1]))

    for node in nodes:
        x, y, across, down = node.frame
        node.frame, node.mirrored = (width - x - across, y, across, down), True
        node.on = {gesture: mirrored(handler) for gesture, handler in node.on.items()}
        mirror(node.children, width)


def shift(nodes: Sequence[Node], points: float) -> None:
    for node in nodes:
        node.frame = (node.frame[0] + points, *node.frame[1:])
        shift(node.children, points)
