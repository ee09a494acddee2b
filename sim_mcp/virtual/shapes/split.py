"""A sidebar and a detail pane, which scroll separately."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..apps.sample import Sample
    from ..ui.page import Page


def start(app: Sample) -> None:
    app.state |= {"sidebar_scroll": 0, "detail_scroll": 0}


def fill(app: Sample, page: Page) -> None:
    page.title("Library")
    app.status(page, in_bar=True)
    top, side = page.bar_height, min(320, page.width * 0.4)
    height = page.height - top
    page.pane((0, top, side, height), "sidebar_scroll", app.rows("Folder", "side", 40))
    items = app.rows("Item", "detail", 60)
    page.pane((side, top, page.width - side, height), "detail_scroll", items)
