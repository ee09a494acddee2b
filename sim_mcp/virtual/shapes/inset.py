"""A list between a header and a tab bar. On an iPhone 17 Pro, `row-11` starts at y = 792."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..apps.sample import Sample
    from ..ui.page import Page


def fill(app: Sample, page: Page) -> None:
    page.title("Inbox")
    page.bar_height = top = min(page.bar_height, 112)
    app.status(page, in_bar=True)
    bottom = page.tab_bar("Home", "Search", "Profile", listed=True).frame[1]
    rows = app.rows("Row", "row", app.state["rows"])
    page.pane((0, top, page.width, bottom - top), "scroll", rows, row_height=68)
