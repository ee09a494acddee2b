"""Two picker wheels, and a slider and a switch that take no change."""

from __future__ import annotations

import math

from ..ui.node import Node, ignore

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..apps.sample import Sample
    from ..ui.node import Frame, Point
    from ..ui.page import Page


_MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
_YEARS = tuple(map(str, range(2000, 2041)))
_ROW, _PICKER_HEIGHT, _WHEEL_HEIGHT = 32, 216, 291


def start(app: Sample) -> None:
    app.state |= {"month": "March", "year": "2026", "stuck-slider": 0.5}


def fill(app: Sample, page: Page) -> None:
    page.title("Date")
    app.status(page)
    # As on iOS, a wheel's frame reaches beyond the picker, where it takes no touches.
    x, y, width, _ = page.slot(_WHEEL_HEIGHT)
    wheels = [
        _wheel(app, "month", _MONTHS, (x, y, width * 0.6, _WHEEL_HEIGHT)),
        _wheel(app, "year", _YEARS, (x + width * 0.6, y, width * 0.4, _WHEEL_HEIGHT)),
    ]
    frame = (x, y + (_WHEEL_HEIGHT - _PICKER_HEIGHT) / 2, width, _PICKER_HEIGHT)
    page.add(Node("Group", frame, children=wheels).having(loose=True, kind="Picker"))
    page.slider("Stuck slider", "stuck-slider").having(on={"swipe": ignore}, setter=None)
    page.switch("Stuck switch", "stuck-switch").on["tap"] = ignore


def _wheel(app: Sample, id: str, rows: tuple[str, ...], frame: Frame) -> Node:
    """The flat tree has no type for a wheel, and calls whatever is adjustable a slider."""
    node = Node("Slider", frame, id=id, value=app.state[id], style="wheel")

    def select(row: str) -> None:
        if row in rows and row != app.state[id]:
            app.state |= {id: row, "last": f"{id} {row}"}

    def turn(points: float) -> None:
        index = rows.index(app.state[id]) + round(points / _ROW)
        select(rows[min(max(index, 0), len(rows) - 1)])

    def tap(point: Point, _: Point) -> None:
        # The rows lie on a cylinder, so they are closer together towards its edges.
        radius = _PICKER_HEIGHT / 2
        turn(radius * math.asin(min(max((point[1] - node.centre[1]) / radius, -1), 1)))

    node.on = {"tap": tap, "swipe": lambda start, end: turn(start[1] - end[1])}
    return node.having(kind="PickerWheel", setter=select)
