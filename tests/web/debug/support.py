"""Using the page as a person does."""

import os
from itertools import product
from pathlib import Path

MARKUP = "<img src=x onerror=window.ran=true> **bold** [link](x) `code`"
NARROW, WIDE = {"width": 320, "height": 700}, {"width": 1280, "height": 800}


def button(page, name):
    return page.get_by_role("button", name=name)


def confirm(page, verb):
    page.get_by_role("alertdialog").get_by_role("button", name=verb).click()


def refresh(page):
    """Spares the wait for the next poll."""
    page.evaluate("dispatchEvent(new Event('outdated'))")


def look(page, name):
    """Check that nothing scrolls sideways in a narrow window, and that no markup has come alive.

    With TEST_SCREENSHOTS naming a folder, also leave pictures there for a person to look at.
    """
    before = page.viewport_size
    page.set_viewport_size(NARROW)
    frames = "[document.documentElement, ...document.querySelectorAll('dialog[open]')]"
    assert page.evaluate(f"{frames}.every((each) => each.scrollWidth <= each.clientWidth)")
    assert not page.evaluate("window.ran ?? document.querySelector('[src=x], [href=x]')")
    if folder := os.environ.get("TEST_SCREENSHOTS"):
        for size, scheme in product((NARROW, WIDE), ("dark", "light")):
            page.set_viewport_size(size)
            page.evaluate("(scheme) => (document.documentElement.dataset.theme = scheme)", scheme)
            path = Path(folder, f"{name}-{size['width']}-{scheme}.png")
            page.screenshot(path=path, full_page=not page.locator("dialog[open]").count())
    page.set_viewport_size(before)
