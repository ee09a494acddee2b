"""An app that is awkward to drive: like Electron's, its tree is empty until a while after it is
asked for. It has a long table, a field that takes only keys, and a menu that fills as it opens."""

from __future__ import annotations

import time
from functools import partial

from .base import MacApp, Menu
from .widgets import Point, Widget

_ROWS, _ROW_HEIGHT, _SHOWING = 400, 20, 10
_BUILD_SECONDS = 1


class Library(MacApp):
    def start(self) -> None:
        self.state |= {"built_at": None, "top": 0, "selected": None, "query": "", "filled": False}

    def tree(self) -> Widget:
        app = super().tree()
        app.attributes["AXManualAccessibility"] = bool(self.state["built_at"])
        app.setters["AXManualAccessibility"] = self._wake
        recent = app.index()["bar/Recent"]
        recent.actions["AXPress"] = partial(self.state.update, filled=True)
        recent.children[0].actions["AXCancel"] = partial(self.state.update, filled=False)
        return app

    def _wake(self, wanted: bool) -> None:
        built_at = self.state["built_at"] or time.time() + _BUILD_SECONDS
        self.state["built_at"] = built_at if wanted else None

    def menus(self) -> Menu:
        books = {"Book 7": partial(self.state.update, selected=7, filled=False)}
        return {"Recent": books if self.state["filled"] else {}}

    def key(self, name: str, text: str) -> None:
        self.state["query"] = "" if name == "backspace" else self.state["query"] + text

    def windows(self) -> list[Widget]:
        frame = (600, 600, 300, 240)
        children = [Widget("close", "AXButton", (605, 601, 8, 8), AXSubrole="AXCloseButton")]
        if time.time() >= (self.state["built_at"] or float("inf")):
            children.insert(0, Widget("page", "AXWebArea", frame, [self._search(), self._table()]))
        return [self.window("window", self.name, frame, children)]

    def _search(self) -> Widget:
        field = Widget("search", "AXTextField", (600, 610, 300, 24), AXIdentifier="_NS:12")
        field.attributes |= {"AXSubrole": "AXSearchField", "AXValue": self.state["query"]}
        field.setters["AXFocused"] = lambda _: None
        return field

    def _table(self) -> Widget:
        top, frame = self.state["top"], (600, 640, 300, _SHOWING * _ROW_HEIGHT)
        rows = [self._row(number) for number in range(_ROWS)]
        table = Widget("table", "AXTable", frame, rows, AXVisibleRows=rows[top:][:_SHOWING])
        area = Widget("scroll", "AXScrollArea", frame, [table])
        area.mouse["wheel"] = self._scroll
        return area

    def _row(self, number: int) -> Widget:
        frame = (600, 640 + (number - self.state["top"]) * _ROW_HEIGHT, 300, _ROW_HEIGHT)
        row = Widget(f"row{number}", "AXRow", frame, AXTitle=f"Book {number}")
        row.attributes["AXSelected"] = self.state["selected"] == number
        row.setters["AXSelected"] = lambda _: self.state.update(selected=number)
        return row

    def _scroll(self, start: Point, end: Point) -> None:
        top = self.state["top"] + round((start[1] - end[1]) / _ROW_HEIGHT)
        self.state["top"] = min(max(top, 0), _ROWS - _SHOWING)
