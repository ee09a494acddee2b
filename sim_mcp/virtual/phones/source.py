"""A screen as XCTest sees it: typed containers, whole points, and flags that are "1" or "0"."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from ..ui.display import Display
from ..ui.node import Node

if TYPE_CHECKING:
    from ..files import Json
    from ..ui.node import Frame

_TYPES = {"Group": "Other", "GenericElement": "Other", "Heading": "StaticText", "Sheet": "Alert"}
_SUBROLES = {"AXSwitch": "Switch", "AXSecureTextField": "SecureTextField"}
_SUBROLES |= {"AXSearchField": "SearchField", "AXTabButton": "Button"}
_STYLES = {"row": "Cell", "icon": "Icon", "wheel": "PickerWheel"}
_COMPARISON = re.compile(
    r"""\s*(type|name|label|value)\s+(==|CONTAINS|BEGINSWITH|ENDSWITH)\s+('[^']*'|"[^"]*")\s*"""
)


def tree(display: Display) -> Json:
    whole = (0, 0, *display.size)
    if display.device.data["locked"]:
        clock = _plain("StaticText", (0, 100, whole[2], 90), "9:41")
        return _plain("Application", whole, " ", [_plain("Window", whole, None, [clock])])
    root = display.root()
    # A phone has one keyboard, and so no key for the emoji one.
    nodes = [node for node in root.children if node.id != "emoji"]
    keys = [node for node in nodes if node.part == "keyboard"]
    bar = next((n for n in nodes if n.style == "bar" and not n.listed), None)
    in_bar = [n for n in nodes if bar and n.listed and n.frame[1] + n.frame[3] <= bar.frame[3]]
    view = _View(root)
    children = [view.of(n) for n in nodes if n.listed and n not in keys and n not in in_bar]
    if bar:
        children.insert(0, _plain("NavigationBar", bar.frame, None, list(map(view.of, in_bar))))
    windows = [_plain("Window", whole, None, children)]
    if keys:
        keyboard = _plain("Keyboard", keys[0].frame, None, list(map(view.of, keys[1:])))
        windows.append(_plain("Window", whole, None, [keyboard]))
    return _plain("Application", whole, root.label, windows)


class _View:
    def __init__(self, root: Node) -> None:
        self._root = root

    def of(self, node: Node) -> Json:
        kind = _SUBROLES.get(node.subrole or "") or _STYLES.get(node.style or "")
        kind = kind or _TYPES.get(node.type, node.type)
        if kind == "Other" and "swipe" in node.on:
            kind = "Table" if any(c.style == "row" for c in node.children) else "ScrollView"
        elif node.label == "Tab Bar":
            kind = "TabBar"
        elif node.style == "key" and node.id not in ("shift", "Return"):
            kind = "Key"
        entry = _plain(kind, node.frame, node.label, list(map(self.of, node.children)), node.id)
        touched = self._root.under(node.centre)
        is_visible = node in touched or bool(node.children)
        entry |= {"isEnabled": str(int(node.enabled)), "isVisible": str(int(is_visible))}
        if kind == "Slider":
            entry["value"] = f"{round(float(node.value or 0) * 100)}%"
        elif node.value:
            entry["value"] = node.value
        elif node.style == "link" and not node.listed:
            entry["value"] = "1"
        if kind.endswith("Field"):
            entry["placeholderValue"] = node.value if node.style == "placeholder" else None
        if kind == "Cell":
            # The parts of a row that does not show have a frame of no meaning.
            frame = node.frame if is_visible else (0, -527, 60, 21)
            text = _plain("StaticText", frame, node.label) | {"isVisible": entry["isVisible"]}
            entry["children"] = [text]
        return entry


def _plain(
    kind: str,
    frame: Frame,
    label: str | None,
    children: list[Json] | None = None,
    identifier: str | None = None,
) -> Json:
    entry: Json = {"type": kind, "rawIdentifier": identifier, "name": identifier or label}
    entry |= {"label": label, "value": label if kind == "StaticText" else None}
    entry["rect"] = dict(zip(("x", "y", "width", "height"), map(round, frame), strict=True))
    entry |= {"isEnabled": "1", "isVisible": "1", "isAccessible": "0", "isFocused": "0"}
    return entry | ({"children": children} if children else {})


def walk(entry: Json) -> Iterator[Json]:
    yield entry
    for child in entry.get("children", ()):
        yield from walk(child)


def satisfies(entry: Json, predicate: str) -> bool:
    """Raises ValueError for all but comparisons with text, joined by AND."""
    verdicts = []
    for part in predicate.split(" AND "):
        if not (found := _COMPARISON.fullmatch(part)):
            raise ValueError(f"Unable to parse the format string {predicate!r}")
        key, operator, text = found[1], found[2], found[3][1:-1]
        actual = f"XCUIElementType{entry[key]}" if key == "type" else entry[key] or ""
        tests = {"==": actual.__eq__, "CONTAINS": actual.__contains__}
        tests |= {"BEGINSWITH": actual.startswith, "ENDSWITH": actual.endswith}
        verdicts.append(tests[operator](text))
    return all(verdicts)
