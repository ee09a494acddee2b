"""A web view. The flat tree lists neither its content nor what is in the navigation bar."""

from __future__ import annotations

from ..ui.node import Node

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..apps.sample import Sample
    from ..ui.page import Page


def fill(app: Sample, page: Page) -> None:
    page.title("Help")
    app.status(page)
    link = Node("Link", page.slot(24), "Read the terms", id="web-link", style="link")
    page.add(link).on["tap"] = app.counter("web-link")
    page.field("web-field", "Your question")
    content = [
        node.having(listed=False, traits=[*node.traits, "WebContent"]) for node in page.column
    ]
    top = page.bar_height
    view = Node("Group", (0, top, page.width, page.height - top), children=content)
    view.on["tap"] = lambda *_: app.focus(None)
    page.fixed, page.column = True, [view.having(kind="WebView")]
    items = [node.having(listed=False) for node in page.bar]
    y = page.corner[1]
    page.bar = [Node("Group", (0, y, page.width, top - y), id="Help"), *items]
