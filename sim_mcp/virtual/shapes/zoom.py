"""A map that takes pinches."""

from __future__ import annotations

from ..ui.node import Node

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..apps.sample import Sample
    from ..ui.node import Point
    from ..ui.page import Page


def start(app: Sample) -> None:
    app.state["zoom"] = 1


def fill(app: Sample, page: Page) -> None:
    def pinch(before: Point, after: Point) -> None:
        app.state["zoom"] = round(app.state["zoom"] * after[0] / before[0], 4)
        app.counter("map")(before, after)

    page.title("Map")
    page.fixed = True
    app.status(page)
    top = page.slot(0)[1]
    frame = (0, top, page.width, page.height - top)
    node = Node("Image", frame, "Map", id="map", value=f"Zoom {app.state['zoom']:g}", style="map")
    page.add(node.having(kind="Map")).on["pinch"] = pinch
