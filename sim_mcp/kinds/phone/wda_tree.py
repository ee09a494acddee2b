"""Reading WebDriverAgent's `/source?format=json`.

It lists every row of a table, with all its parts. A row beyond the screen's edge is marked as
invisible, as is one that something covers, and the parts of such a row have no true frames.
"""

from collections import Counter

import msgspec
from msgspec import Struct

from sim_mcp.kinds.phone.wda import decode
from sim_mcp.screen.model.element import Element, Tree
from sim_mcp.screen.model.geometry import Rect
from sim_mcp.screen.model.roles import FIELDS, SCROLLERS, normalise
from sim_mcp.screen.model.screen import MAX_NODES, too_large

UNUSED = "accessible,frame,nativeFrame,nativeAccessibilityElement,minValue,maxValue"
"""The attributes that WebDriverAgent need not work out."""

_ROLE_WITHIN = {("navbar", "text"): "heading", ("tabbar", "button"): "tab"}
_ROLE_WITHIN |= {("keyboard", "button"): "key"}
_CONTEXTS = {container for container, _ in _ROLE_WITHIN}


class Node(Struct, gc=False, rename="camel"):
    """A node of the source. Its flags are "1" and "0", and one that is absent says nothing."""

    type: str = "Other"
    raw_identifier: str | None = None
    label: str | None = None
    value: str | float | bool | None = None
    placeholder_value: str | None = None
    traits: str | None = None
    rect: Rect | None = None
    is_enabled: str | bool = "1"
    is_visible: str | bool = "1"
    is_focused: str | bool = "0"
    children: "list[Node]" = []


def parse_tree(value: bytes) -> Tree:
    if value.count(b'"rect"') > MAX_NODES:
        raise too_large()
    try:
        root = _element(decode(value, Node), "")
        root.hidden = False
        _judge_visibility(root, root.frame or Rect(), scrolls=False)
    except RecursionError as error:
        raise too_large() from error
    return Tree(root, msgspec.json.format(value, indent=1))


def _is_set(flag: str | bool) -> bool:
    return flag in ("1", "true", True)


def _element(node: Node, context: str) -> Element:
    role, traits = normalise(node.type), (node.traits or "").split(", ")
    role = _ROLE_WITHIN.get((context, role), role)
    value = "" if node.value is None else node.value
    element = Element(
        "heading" if role == "text" and "Header" in traits else role,
        node.label or "",
        value if isinstance(value, str) else f"{value:g}",
        node.raw_identifier or "",
        node.rect,
        _is_set(node.is_enabled),
        node.type,
        focused=_is_set(node.is_focused),
        selected="Selected" in traits,
        hidden=not _is_set(node.is_visible),
        handle=node,
    )
    if role in FIELDS:
        element.placeholder = node.placeholder_value or ""
        if element.value == element.placeholder:
            element.value = ""
    elif role in ("button", "tab") and element.value == "1":
        element.value, element.selected = "", True
    context = role if role in _CONTEXTS else "" if element.is_control else context
    element.children = [_element(child, context) for child in node.children]
    if role == "cell":
        _name_by_its_text(element)
    return element


def _name_by_its_text(cell: Element) -> None:
    # A row and its title are one thing to a person, and often each has half of the name.
    texts = (child for child in cell.children if child.role == "text" and child.label)
    if title := next((text for text in texts if cell.label in ("", text.label)), None):
        cell.label, cell.id = title.label, cell.id or title.id


def _judge_visibility(parent: Element, bounds: Rect, *, scrolls: bool) -> None:
    scrolls = scrolls or parent.role in SCROLLERS
    is_away = not (parent.frame and parent.frame.meets(bounds))
    # A photo picker marks all of its cells invisible, while they plainly show.
    cells = Counter(child.hidden for child in parent.children if child.role == "cell")
    is_untruthful = parent.role == "list" and cells[True] and not cells[False]
    for child in parent.children:
        if child.hidden and child.frame and parent.frame:
            if parent.role == "cell" and (is_away or parent.hidden):
                child.frame = child.frame if child.frame.meets(parent.frame) else parent.frame
            elif not parent.hidden:
                is_scrolled_away = scrolls and not child.frame.meets(bounds)
                child.hidden = not (is_scrolled_away or (is_untruthful and child.role == "cell"))
        _judge_visibility(child, bounds, scrolls=scrolls)
