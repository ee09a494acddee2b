"""The simulators' sample app, in a window."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property, partial
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from ..apps.sample import Sample
from ..ui.app import Crash
from ..ui.node import Node
from .base import MacApp
from .widgets import Frame, Point, Widget

if TYPE_CHECKING:
    from ..ui.node import Handler

LEFT, TOP, WIDTH, HEIGHT = 120, 60, 402, 874
_BAR_HEIGHT = 116


class _Sample(Sample):
    def log(self, message: str, level: str = "default") -> None:
        pass


class SampleApp(MacApp):
    @cached_property
    def model(self) -> Sample:
        data = {"keyboard": "hardware", "transition": self.desktop.data["transition"]}
        data["apps"] = {self.launch["bundle_id"]: {}}
        device: Any = SimpleNamespace(data=data)
        return _Sample(device, self.launch["bundle_id"], self.launch)

    @property
    def has_secure_focus(self) -> bool:
        return bool(self.state["focus"] == "password")

    def start(self) -> None:
        self.model.start()

    def nodes(self) -> list[Node]:
        return self.model.view(WIDTH, HEIGHT)

    def windows(self) -> list[Widget]:
        nodes = [node for node in self.nodes() if node.listed]
        children = [
            self._widget(node, f"{self.state['screen']}/{n}") for n, node in enumerate(nodes)
        ]
        return [self.window("window", self.name, (LEFT, TOP, WIDTH, HEIGHT), children)]

    def key(self, name: str, text: str) -> None:
        if not (field := self.state["focus"]):
            super().key(name, text)
        elif name == "return" or (name, field) == ("tab", "email"):
            self.model.react(self.model.submit)
        elif name in ("cmd+a", "cmd+down"):
            self.state["selected"] = name == "cmd+a"
        elif text or name in ("backspace", "cmd+v"):
            old = "" if self.state["selected"] else self.state["fields"][field]
            added = self.desktop.clipboard if name == "cmd+v" else text
            self._set_text(field, old[:-1] if name == "backspace" else old + added)
        else:
            super().key(name, text)

    def _widget(self, node: Node, key: str) -> Widget:
        children = [self._widget(child, f"{key}/{n}") for n, child in enumerate(node.children)]
        role = f"AX{node.type}"
        widget = Widget(key, role, _placed(node.frame), children, AXIdentifier=node.id)
        text = "AXValue" if node.type == "StaticText" else "AXTitle"
        named = {text: node.label, "AXSubrole": node.subrole, "AXEnabled": node.enabled}
        widget.attributes |= {name: value for name, value in named.items() if value is not None}
        if node.enabled:
            widget.mouse = {name: partial(self._touch, on) for name, on in node.on.items()}
        if node.type == "TextField":
            self._make_field(widget, node)
        elif node.type == "Slider" and not node.kind:
            widget.attributes |= {"AXValue": 10 * self.state[str(node.id)]}
            widget.attributes |= {"AXMinValue": 0, "AXMaxValue": 10}
            widget.setters["AXValue"] = lambda to: self.state.update({str(node.id): to / 10})
        elif node.type == "Group" and "swipe" in node.on:
            widget.attributes["AXRole"] = "AXScrollArea"
            widget.frame = _placed((0, _BAR_HEIGHT, WIDTH, HEIGHT - _BAR_HEIGHT))
            widget.mouse["wheel"] = widget.mouse["swipe"]
        elif node.label == "Tab Bar":
            widget.attributes["AXRole"] = "AXTabGroup"
            for tab in children:
                tab.attributes |= {"AXRole": "AXRadioButton", "AXSubrole": "AXTabButton"}
        elif node.type in ("Button", "CheckBox"):
            x, y, width, height = _placed(node.frame)
            end = (x + width - 1, y + height / 2)
            widget.actions["AXPress"] = partial(widget.mouse.get("tap", lambda *_: None), end, end)
            if node.value is not None:
                widget.attributes["AXValue"] = int(node.value)
        return widget

    def _make_field(self, widget: Widget, node: Node) -> None:
        id = str(node.id)
        widget.attributes |= {
            "AXValue": "" if node.style else node.value,
            "AXPlaceholderValue": id.title(),
            "AXFocused": self.state["focus"] == id,
        }
        widget.setters = {"AXValue": partial(self._set_text, id), "AXFocused": self._focuser(id)}

    def _focuser(self, id: str) -> Callable[[Any], None]:
        def focus(_: object) -> None:
            self.model.focus(id)
            # As in AppKit, a field that is given the focus selects all its text.
            self.state["selected"] = True

        return focus

    def _set_text(self, id: str, text: str) -> None:
        self.state["fields"][id], self.state["selected"] = text, False

    def _touch(self, handler: Handler, start: Point, end: Point) -> None:
        if not self.model.in_transition:
            inside = [(x - LEFT, y - TOP) for x, y in (start, end)]
            self.model.react(partial(self._unless_it_crashes, handler, *inside))

    def _unless_it_crashes(self, handler: Handler, *points: Point) -> None:
        try:
            handler(*points)
        except Crash:
            self.quit()


def _placed(frame: Frame) -> Frame:
    return frame[0] + LEFT, frame[1] + TOP, frame[2], frame[3]
