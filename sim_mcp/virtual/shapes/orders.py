"""Labels that hold more than a name, and no ids."""

from __future__ import annotations

from ..ui.node import Node

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..apps.sample import Sample
    from ..ui.page import Page


def fill(app: Sample, page: Page) -> None:
    page.title("Shop")
    app.status(page)
    page.add(Node("Button", page.slot(60), "Orders\n3 waiting", tap=app.counter("orders")))
    page.text("Total: $41.20")
