"""More views than a typed read takes in, and after them a tab bar that covers some."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..apps.sample import Sample
    from ..ui.page import Page


def fill(app: Sample, page: Page) -> None:
    page.title("Archive")
    app.status(page, in_bar=True)
    top = page.bar_height
    footer = page.tab_bar("Home", "Search", "Profile", listed=True).frame[3]
    frame = (0, top, page.width, page.height - top)
    # Unlike a collection view, a scroll view keeps the rows that do not show.
    page.pane(frame, "scroll", app.rows("Row", "row", 400), footer=footer).kind = "ScrollView"
