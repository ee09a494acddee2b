"""Hit tests in a recorded typed document, which has only frames to go by."""

from __future__ import annotations

from ..ui.node import contains
from ..ui.recording import CONTROLS, frame_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from ..files import Json
    from ..ui.node import Point

_BARS = ("NavigationBar", "TabBar", "Keyboard")
_LISTS = ("Cell", "CollectionView", "Table", "ScrollView")


def hit(document: Json, point: Point, *, deepest: bool) -> Json | None:
    """Later nodes are in front, and bars are in front of all. Wrappers let a touch through."""
    paths = [
        path
        for root in document["elements"]
        for path in _paths([root])
        if contains(frame_of(path[-1]), point)
    ]
    paths = [path for path in paths if any(n.get("type") in _BARS for n in path)] or paths
    for wanted in ((*CONTROLS, "StaticText", "Image"), (*_BARS, *_LISTS)):
        if found := [path for path in paths if path[-1].get("type") in wanted]:
            controls = [node for node in found[-1] if node.get("type") in CONTROLS]
            return controls[-1] if controls and not deepest else found[-1][-1]
    return None


def _paths(path: list[Json]) -> Iterator[list[Json]]:
    """Each node, after its ancestors. A node without a size may have children that show."""
    yield path
    for child in path[-1].get("children") or ():
        yield from _paths([*path, child])
