"""A screen in Arabic, laid out from right to left."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..apps.sample import Sample
    from ..ui.page import Page


def start(app: Sample) -> None:
    app.state["rtl-slider"] = 0.25
    app.state["switches"]["rtl-switch"] = False


def fill(app: Sample, page: Page) -> None:
    page.mirrored = True
    for back in page.bar:
        back.label = "رجوع"
    page.title("الإعدادات")
    app.status(page)
    page.switch("الإشعارات", "rtl-switch")
    page.slider("مستوى الصوت", "rtl-slider")
    page.row("الحساب", "rtl-row", app.counter("rtl-row"))
