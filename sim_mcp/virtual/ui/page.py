"""Lays out a screen: a navigation bar over a column that scrolls, and what may cover them."""

from __future__ import annotations

from . import keyboard, keys, moves
from .node import Node, ignore

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from .app import App
    from .node import Frame, Handler, Point

SWITCH_WIDTH = 62
KNOB_RADIUS = 14


class Page:
    def __init__(self, app: App, width: float, height: float) -> None:
        self.app = app
        self.state = app.state
        self.width = width
        self.height = height
        self.landscape = width > height
        self.margin = 62 if self.landscape else 20
        self.corner: Frame = (62, 0, 48, 48) if self.landscape else (16, 62, 44, 44)
        self.bar_height = 48 if self.landscape else 116
        self.bar: list[Node] = []
        self.column: list[Node] = []
        self.pinned: list[Node] = []
        # The column does not scroll, and nothing contains it.
        self.fixed = False
        self.mirrored = False
        self._panes: list[Node] = []
        self._y: float = self.bar_height + 8
        self._footer: float = 34
        self._bottom = height
        if self.state["behind"]:
            self.bar.append(
                Node("Button", self.corner, "Back", id="BackButton", tap=lambda *_: app.pop())
            )

    def title(self, text: str) -> None:
        width = min(10 * len(text), self.width - 140)
        y = self.corner[1] + 35 / 3
        self.bar.append(Node("Heading", ((self.width - width) / 2, y, width, 62 / 3), text))

    def slot(self, height: float, gap: float = 8, inset: float = 0) -> Frame:
        """The frame of the column's next element."""
        x, y = self.margin + inset, self._y - (0 if self.fixed else self.state["scroll"])
        self._y += height + gap
        return x, y, self.width - 2 * x, height

    def add(self, node: Node) -> Node:
        self.column.append(node)
        return node

    def text(self, label: str, id: str | None = None) -> Node:
        return self.add(Node("StaticText", self.slot(24), label, id=id))

    def button(self, label: str, id: str, *, enabled: bool = True, **on: Handler) -> Node:
        node = self.add(Node("Button", self.slot(44), label, id=id, enabled=enabled))
        node.on = on
        return node

    def row(self, label: str, id: str, tap: Handler) -> Node:
        return self.add(Node("Button", self.slot(160 / 3, 0), label, id=id, style="row", tap=tap))

    def pane(
        self,
        frame: Frame,
        key: str,
        rows: Sequence[tuple[str, str, Handler]],
        row_height: float = 160 / 3,
        footer: float = 0,
    ) -> Node:
        """A list that scrolls by `state[key]` and clips its rows, each a label, an id and a tap."""
        x, y, width, height = frame
        offset, furthest = self.state[key], max(len(rows) * row_height + footer - height, 0)

        def swipe(start: Point, end: Point) -> None:
            self.state[key] = min(max(offset + start[1] - end[1], 0), furthest)

        children = [
            Node(
                "Button",
                (x, y - offset + index * row_height, width, row_height),
                label,
                id=id,
                style="row",
                tap=tap,
            )
            for index, (label, id, tap) in enumerate(rows)
        ]
        node = Node("Group", frame, style="pane", children=children, swipe=swipe)
        self.fixed = True
        self._panes.append(node.having(scroll=(offset, furthest)))
        return node

    def field(
        self,
        id: str,
        placeholder: str,
        subrole: str | None = None,
        frame: Frame | None = None,
        *,
        pinned: bool = False,
    ) -> Node:
        """A field that is pinned lies in the toolbar, and does not scroll."""
        text = self.state["fields"].get(id, "")
        shown = "•" * len(text) if subrole == "AXSecureTextField" else text
        node = Node(
            "TextField",
            frame or self.slot(44),
            id=id,
            value=shown or placeholder,
            subrole=subrole,
            style=None if text else "placeholder",
            tap=lambda *_: self.app.focus(id),
        )
        node.setter = lambda value: self.app.set_text(id, value)
        node.traits = ["IsEditing"] if self.state["focus"] == id else []
        node.part = "toolbar" if pinned else None
        (self.pinned if pinned else self.column).append(node)
        return node

    def switch(self, label: str, id: str) -> Node:
        """The element is the whole row, but only the control at its right end reacts."""
        frame = x, _, width, _ = self.slot(28, gap=16, inset=16)
        switches = self.state["switches"]

        def tap(point: Point, _: Point) -> None:
            if point[0] >= x + width - SWITCH_WIDTH:
                switches[id] = not switches.get(id)

        value = "1" if switches.get(id) else "0"
        node = Node("CheckBox", frame, label, id=id, value=value, subrole="AXSwitch", tap=tap)
        return self.add(node)

    def slider(self, label: str, id: str) -> Node:
        """As on iOS, it moves only when its knob is dragged. Its value is `state[id]`, 0 to 1."""
        frame = x, _, width, _ = self.slot(32, inset=16)
        track = width - 2 * KNOB_RADIUS

        def drag(start: Point, end: Point) -> None:
            if abs(start[0] - x - KNOB_RADIUS - track * self.state[id]) <= 22:
                moved = self.state[id] + (end[0] - start[0]) / track
                self.state[id] = round(min(max(moved, 0), 1), 4)

        def take(value: str) -> None:
            if value.replace(".", "", 1).isdecimal():
                self.state[id] = min(float(value), 1)

        node = Node("Slider", frame, label, id=id, value=self.state[id], swipe=drag)
        return self.add(node.having(setter=take))

    def tab_bar(self, *names: str, listed: bool = False) -> Node:
        """Many real ones list no buttons in the flat tree. The chosen name is `state["tab"]`."""
        self._footer = height = 53 if self.landscape else 83
        top, width = self.height - height, self.width / len(names)
        self._bottom = top

        def tab(index: int, name: str) -> Node:
            node = Node("Button", (index * width, top, width, height), name, listed=False)
            node.style = "link" if name == self.state["tab"] else "caption"
            node.on["tap"] = lambda *_: self.state.update(tab=name)
            is_chosen = name == self.state["tab"]
            if listed:
                node.having(type="RadioButton", subrole="AXTabButton", value=int(is_chosen))
                return node.having(frame=(index * width, top + 1, width, 48), listed=True)
            return node.having(traits=["TabButton", "Selected"] if is_chosen else ["TabButton"])

        tabs = [tab(index, name) for index, name in enumerate(names)]
        frame = (0, top, self.width, height)
        bar = Node("Group", frame, "Tab Bar", style="bar", children=tabs)
        self.pinned.append(bar.having(kind="TabBar", part="cover"))
        return bar

    def finish(self) -> list[Node]:
        """The screen's elements, from back to front."""
        shown_keys = keys.view(self.app, self.width, self.height)
        if shown_keys:
            self._footer = self.height - min(key.frame[1] for key in shown_keys)
        top, bottom = (self.bar_height, self._bottom) if self.app.inset else (0, self.height)
        frame = (0, top, self.width, bottom - top)
        column = Node("Group", frame, children=self.column, swipe=self._swipe)
        column.on["tap"] = lambda *_: self.app.focus(None)
        column.scroll = self.state["scroll"], self._furthest
        backdrop = Node("Group", (0, 0, self.width, self.bar_height), listed=False, style="bar")
        bar = [node.having(part="bar") for node in (backdrop, *self.bar)]
        nodes = [*(self.column if self.fixed else [column]), *self._panes, *bar, *self.pinned]
        if self.mirrored:
            moves.mirror(nodes, self.width)
        nodes += shown_keys
        return [self._alert().having(behind=nodes)] if self.state["alert"] else nodes

    @property
    def _furthest(self) -> float:
        return max(0, self._y + self._footer - self.height)

    def _swipe(self, start: Point, end: Point) -> None:
        if start[0] <= 25 and end[0] - start[0] > 100 and self.state["behind"]:
            self.app.pop()
            return
        moved = self.state["scroll"] + start[1] - end[1]
        self.state["scroll"] = min(max(moved, 0), self._furthest)

    def _alert(self) -> Node:
        """An alert is modal: nothing behind it is listed or can be touched."""
        alert = self.state["alert"]
        is_system = bool(alert.get("system"))
        x, y = self.width / 2 - 160, self.height / 2 - 80
        children = [
            Node("StaticText", (x + 16, y + 20, 288, 22), alert["title"], style="title"),
            Node("StaticText", (x + 16, y + 50, 288, 20), alert["message"], style="caption"),
        ]
        buttons: Sequence[str] = alert["buttons"]
        step = 296 / len(buttons)

        def answer(label: str) -> Handler:
            if is_system:
                return lambda *_: keyboard.answer_paste_prompt(self.app, label)
            return lambda *_: self.app.answer(alert["title"], label)

        for index, label in enumerate(buttons):
            frame = (x + 16 + index * step, y + 96, step - 8, 48)
            children.append(Node("Button", frame, label, tap=answer(label)))
        sheet = Node("Sheet", (x, y, 320, 160), alert["title"], children=children, tap=ignore)
        is_loose = self.app.device.data.get("alerts") == "loose" and not is_system
        return sheet.having(system=is_system, loose=is_loose)
