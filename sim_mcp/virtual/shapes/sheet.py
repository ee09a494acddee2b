"""A button under a cover: a sheet, or with `-cover`, an `unlisted` view or a `banner`."""

from __future__ import annotations

from ..ui.node import Node

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..apps.sample import Sample
    from ..ui.page import Page


def start(app: Sample) -> None:
    app.state["cover"] = app.argument("-cover") or "sheet"


def fill(app: Sample, page: Page) -> None:
    page.title("Draft")
    page.fixed = True
    app.status(page)
    page.button("Open sheet", "open-sheet", tap=lambda *_: app.state.update(cover="sheet"))
    width, half = page.width, page.height / 2
    frame = (page.margin, half * 1.4, width - 2 * page.margin, 44)
    page.add(Node("Button", frame, "Save draft", id="save-draft", tap=app.counter("save-draft")))
    match app.state["cover"]:
        case "sheet":
            delete = Node("Button", frame, "Delete account", id="sheet-delete")
            delete.on["tap"] = app.counter("sheet-delete")
            close = Node("Button", (width - 96, half + 16, 80, 44), "Close", id="sheet-close")
            close.on["tap"] = lambda *_: app.state.update(cover=None)
            cover = Node("Group", (0, half, width, half), style="bar", children=[close, delete])
            # Nothing in either tree calls it a sheet.
            cover.having(loose=True, kind="UIDropShadowView")
        case "unlisted":
            cover = Node("GenericElement", (0, half, width, half), listed=False, style="bar")
            cover.having(typed=False, kind="UIView").on["tap"] = app.counter("cover")
        case "banner":
            around = (frame[0] - 8, frame[1] - 8, frame[2] + 16, 60)
            cover = Node("StaticText", around, "Draft restored", id="banner", style="banner")
            cover.on["tap"] = app.counter("banner")
        case _:
            return
    page.pinned.append(cover.having(part="cover"))
