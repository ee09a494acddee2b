"""Reading a window as nested dictionaries, with frames in its own points."""

import time
from typing import Any

from sim_mcp.base.errors import Code
from sim_mcp.kinds.mac.sidecar import ax, calls, menus
from sim_mcp.kinds.mac.sidecar.app import App, frame_of
from sim_mcp.kinds.mac.sidecar.ax import Element, Frame
from sim_mcp.kinds.mac.sidecar.calls import Refusal

MAX_NODES = 50_000
MOST_ROWS = 300
"""Each row costs several messages, so of a longer table only what shows is read."""
LONGEST_TEXT = 100_000

_GROWTH_SECONDS = 0.2
_NAMES = ("AXTitle", "AXDescription", "AXLabel", "AXHelp", "AXPlaceholderValue")
_TEXTS = ("AXRole", "AXSubrole", "AXRoleDescription", "AXIdentifier", *_NAMES)
_FLAGS = ("AXEnabled", "AXFocused", "AXSelected", "AXModal")
_NUMBERS = ("AXMinValue", "AXMaxValue")
_OTHERS = ("AXValue", "AXPosition", "AXSize", "AXChildren", "AXTitleUIElement")
_SHOWING = {"AXTable": "AXVisibleRows", "AXOutline": "AXVisibleRows", "AXList": "AXVisibleChildren"}

Node = dict[str, Any]


def read_when_built(app: App) -> Node:
    """Read the window in use. If the app was just asked for its tree, wait until that has grown."""
    app.wake()
    former = 0
    while True:
        is_last = time.monotonic() >= app.built_by
        root = read(app, app.window())
        if is_last or 0 < (size := _web_content(root)) == former:
            app.built_by = 0
            return root
        former = size
        calls.pause(_GROWTH_SECONDS)


def _web_content(node: Node, is_inside: bool = False) -> int:
    """How many nodes lie in web pages."""
    holds = is_inside or node.get("AXRole") == "AXWebArea"
    return is_inside + sum(_web_content(child, holds) for child in node["children"])


def read(app: App, window: Element) -> Node:
    """Read a window, with the app's context menus as its last children."""
    reader = Reader(app, frame_of(window))
    if not (root := reader.subtree(window, 1)):
        raise ax.gone()
    open_menus = (reader.subtree(menu, 2) for menu in menus.among(app.element.several()))
    root["children"] += filter(None, open_menus)
    return root


def is_secret(values: dict[str, Any]) -> bool:
    return "AXSecureTextField" in (values.get("AXRole"), values.get("AXSubrole"))


class Reader:
    def __init__(self, app: App, origin: Frame) -> None:
        self._app = app
        self._origin = origin
        self._seen: set[Element] = set()

    def one(self, element: Element) -> Node:
        return self._node(element)[0]

    def subtree(self, element: Element, depth: int) -> Node | None:
        # Some trees have loops, and a table's columns repeat the cells of its rows.
        if element in self._seen:
            return None
        self._seen.add(element)
        if len(self._seen) > MAX_NODES or depth > ax.MAX_DEPTH:
            raise Refusal(Code.TOO_LARGE, "The window's tree is too large.")
        try:
            node, children = self._node(element)
            role = node.get("AXRole", "")
            if role == "AXColumn":
                return None
            if role in _SHOWING and len(children) > MOST_ROWS:
                children = element.several(_SHOWING[role]) or children
        except Refusal as refusal:
            # It has gone, or is drawn by another process that does not answer.
            if refusal.code not in (Code.STALE_REF, Code.SCREEN_NOT_READY):
                raise
            return None
        node["children"] = [each for c in children if (each := self.subtree(c, depth + 1))]
        return node

    def _node(self, element: Element) -> tuple[Node, list[Element]]:
        values = element.get_all((*_TEXTS, *_FLAGS, *_NUMBERS, *_OTHERS))
        node: Node = {"handle": self._app.handle(element)}
        node |= {k: v[:LONGEST_TEXT] for k in _TEXTS if isinstance(v := values.get(k), str) and v}
        node |= {k: bool(values[k]) for k in _FLAGS if k in values}
        node |= {k: v for k in _NUMBERS if isinstance(v := values.get(k), int | float)}
        value = values.get("AXValue")
        if is_secret(values):
            node["AXValue"] = "•" * min(len(str(value or "")), 64)
        elif isinstance(value, str | int | float):
            node["AXValue"] = value[:LONGEST_TEXT] if isinstance(value, str) else value
        if frame := ax.frame_in(values):
            node["frame"] = frame.within(self._origin)
        if isinstance(caption := values.get("AXTitleUIElement"), Element):
            texts = caption.get_all(("AXRole", "AXValue"))
            if texts.get("AXRole") == "AXStaticText":
                node["caption"] = str(texts.get("AXValue", ""))[:LONGEST_TEXT]
        return node, ax.elements_in(values.get("AXChildren"))
