"""Things that change by themselves, beside controls and a list that do not."""

from __future__ import annotations

import math
import time

from ..ui.node import Node, ignore

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..apps.sample import Sample
    from ..ui.page import Page


def start(app: Sample) -> None:
    app.state["started"] = time.time()


def fill(app: Sample, page: Page) -> None:
    seconds = time.time() - app.state["started"]
    tenths = int(seconds * 10)
    page.title("Stopwatch")
    page.fixed = True
    page.text(_clock(tenths), "elapsed")
    page.text(f"{_clock((-tenths - 1) % 36000)} left")
    x, y, width, _ = page.slot(28)
    # The frame of a view that turns grows and shrinks.
    side = round(20 * (abs(math.sin(5 * seconds)) + abs(math.cos(5 * seconds))), 2)
    turning = (x + 14 - side / 2, y + 14 - side / 2, side, side)
    spinner = Node("GenericElement", turning, "In progress", value="1", style="spinner")
    page.add(spinner.having(kind="ActivityIndicator"))
    bar = Node("GenericElement", (x + 44, y + 12, width - 44, 4), "Progress", style="progress")
    page.add(bar.having(value=f"{tenths % 100}%", kind="ProgressIndicator"))
    app.status(page)
    page.button("Next", "next", tap=app.pusher("detail"))
    page.button("Do nothing", "inert", tap=ignore)
    page.button("Lap", "lap", tap=app.counter("lap"))
    top = page.slot(0)[1]
    page.pane((0, top, page.width, max(page.height - top, 0)), "scroll", app.rows("Row", "row", 20))


def _clock(tenths: int) -> str:
    return f"{tenths // 600:02}:{tenths % 600 / 10:04.1f}"
