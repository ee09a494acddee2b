"""Reading the companion's typed tree, which is XCUITest's: every view, with its class and traits.

All of its nodes are kept, so that a hit test's answer can be found among them. Most are only
wrappers and the parts of a row, and those are marked as not worth listing.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import msgspec
from msgspec import Struct

from sim_mcp.base.errors import Failure
from sim_mcp.kinds.simulator.idb.process import IDB_FAILED
from sim_mcp.screen.model.element import Element, Tree
from sim_mcp.screen.model.geometry import Rect
from sim_mcp.screen.model.roles import BARS, CONTROLS, FIELDS, SCROLLERS, normalise, value_text
from sim_mcp.screen.model.screen import too_large

_KNOWN_ROLES = CONTROLS | SCROLLERS | BARS
_KNOWN_ROLES |= {"alert", "heading", "image", "keyboard", "map", "progress", "text"}
_ROLE_OF_TYPE = dict.fromkeys(("Picker", "DatePicker", "SegmentedControl"), "group")
"""These only hold the wheels or the buttons that take a touch."""
_ROLE_OF_TYPE |= {"WebView": "scroll"}
_ROLE_OF_TRAIT = {
    "SecureTextField": "securefield",
    "KeyboardKey": "key",
    "TabButton": "tab",
    "Toggle": "switch",
}
_ROLE_WITHIN = {("navbar", "text"): "heading", ("tabbar", "button"): "tab"}
_ROLE_WITHIN |= {("keyboard", "button"): "key"}
_CONTEXTS = {container for container, _ in _ROLE_WITHIN}
_STATUS_BAR_ZONE = 100
_SUGGESTIONS_HEIGHT = 50
_KEYBOARD_SHARE = 0.55
_UNLISTED_ALERT = "An alert may be open that the tree lacks. Check with ui_screenshot."
_TRUNCATED = (
    "The tree was cut at 3,000 nodes or 50 levels, so what comes last, such as a bar, may be "
    "missing. Check with ui_screenshot, and use x and y for that."
)


class Frame(Struct, gc=False):
    """A side that is not finite is null."""

    x: float | None = None
    y: float | None = None
    width: float | None = None
    height: float | None = None


class Node(Struct, gc=False):
    type: str | None = None
    label: str | None = None
    value: Any = None
    identifier: str | None = None
    frame: Frame | None = None
    traits: tuple[str, ...] | None = None
    pid: int | None = None
    children: "list[Node] | None" = None


class Modal(Struct):
    element_type: str | None = None
    label: str | None = None


class Automation(Struct):
    asserted: bool | None = None


class Document(Struct):
    elements: list[Node]
    backend: str | None = None
    screen: Frame | None = None
    truncated: bool | None = None
    modal: Modal | None = None
    automation: Automation | None = None

    @property
    def is_typed(self) -> bool:
        """A companion that does not know the backend or the traits just leaves them out."""
        has_traits = any(node.traits is not None for top in self.elements for node in _walk(top))
        return (self.backend or "").startswith("axbridge") and has_traits


_decode = msgspec.json.Decoder(Document).decode


def decode(output: bytes) -> Document:
    try:
        return _decode(output)
    except RecursionError as error:
        raise too_large() from error
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise _failure(f"idb_companion gave an unreadable tree: {error}.") from error


def _failure(problem: str) -> Failure:
    return Failure(IDB_FAILED, f"{problem} Run: brew upgrade facebook/fb/idb", outcome="refused")


def element_of(document: Document) -> Element | None:
    """What a read at a point found."""
    return _element(document.elements[0], "") if document.elements else None


def tree_of(document: Document, raw: bytes) -> Tree:
    if not document.is_typed and any(node.children for node in document.elements):
        raise _failure("idb_companion gives no typed tree.")
    top, *windows = document.elements or [Node()]
    root = _element(top, "")
    root.role, root.children = "app", [*root.children, *(_element(each, "") for each in windows)]
    # The root's own frame can be in pixels.
    if (size := document.screen) and size.width and size.height:
        root.frame = Rect(0, 0, size.width, size.height)
    _fit_to_screen(root, root.frame or Rect())
    for window in root.children:
        _hide_what_is_behind_a_sheet(window)
    notice = _TRUNCATED if document.truncated else ""
    if document.modal and not _mark_alert(root, document.modal):
        notice = _UNLISTED_ALERT
    return Tree(root, raw, simulator_pid=top.pid, notice=notice)


def _walk(node: Node) -> Iterator[Node]:
    yield node
    for child in node.children or ():
        yield from _walk(child)


def _below(element: Element) -> Iterator[Element]:
    pending = list(reversed(element.children))
    while pending:
        yield (child := pending.pop())
        pending += reversed(child.children)


@lru_cache(maxsize=1024)
def _role(native: str, traits: tuple[str, ...], context: str) -> str:
    role = _ROLE_OF_TYPE.get(native) or normalise(native)
    if role not in _KNOWN_ROLES:
        # A class's name says nothing, but a custom control still has the traits of one.
        role = "button" if "Button" in traits else "group"
    if role in CONTROLS:
        role = next((_ROLE_OF_TRAIT[t] for t in traits if t in _ROLE_OF_TRAIT), role)
    elif role in ("text", "group") and "Header" in traits:
        role = "heading"
    return _ROLE_WITHIN.get((context, role), role)


def _element(node: Node, context: str) -> Element:
    native, traits, frame = node.type or "", node.traits or (), node.frame
    role = _role(native, traits, context)
    element = Element(
        role,
        node.label or "",
        value_text(role, node.value),
        node.identifier or ("BackButton" if "BackButton" in traits else ""),
        _rect(frame) if frame else None,
        "NotEnabled" not in traits,
        native,
        focused="IsEditing" in traits,
        selected="Selected" in traits,
        decorative="ScrollIndicator" in native,
        handle=node,
    )
    if role == "securefield" and "•" not in element.value:
        element.value, element.placeholder = "", element.value
    elif role in ("button", "tab") and element.selected and element.value == "1":
        element.value = ""
    if node.children:
        context = role if role in _CONTEXTS else "" if role in CONTROLS else context
        element.children = [_element(child, context) for child in node.children]
        if role == "navbar":
            _name_the_page(element)
        elif role in CONTROLS:
            _merge_with_parts(element)
    elif role == "group" and element.label and "Adjustable" not in traits:
        element.role = "text"
    return element


def _rect(frame: Frame) -> Rect:
    if frame.x is None or frame.y is None or frame.width is None or frame.height is None:
        return Rect()
    return Rect(frame.x, frame.y, frame.width, frame.height)


def _merge_with_parts(element: Element) -> None:
    # To a person, a row with its icon, title and chevron is one thing.
    parts = [part for part in _below(element) if not part.decorative]
    if element.role == "cell":
        _name_the_row(element, parts)
    if element.role == "switch" and (knob := next((p for p in parts if p.role == "switch"), None)):
        element.hot, knob.decorative = knob.frame, True
    if element.is_control and (element.label or element.role in FIELDS):
        for part in parts:
            # A row's label is made of its texts, joined by commas.
            is_repeated = f", {part.label}, " in f", {element.label}, ".replace("\n", ", ")
            if part.role == "text":
                part.decorative = (is_repeated or part.label == element.label) and part.id in (
                    "",
                    element.id,
                )
            elif part.role == "image":
                part.decorative = is_repeated or part.id.startswith("chevron.")


def _name_the_row(cell: Element, parts: list[Element]) -> None:
    frame = cell.frame or Rect()
    controls = [part for part in parts if part.is_control]
    if any(c.frame and c.frame.resembles(frame, 20) for c in controls):
        cell.role = "group"
        cell.decorative = not cell.id
    elif title := next((part for part in parts if part.role == "text" and part.label), None):
        if switch := next((c for c in controls if c.role == "switch"), None):
            # The row's title is the switch's name, and a tap on the row would do nothing.
            switch.label = switch.label or title.label
            if switch.label == title.label:
                cell.role, cell.decorative, title.decorative = "group", not cell.id, not title.id
                return
        cell.label = cell.label or title.label


def _name_the_page(bar: Element) -> None:
    # A navigation bar's identifier is its title, which it may not list as a child.
    if not any(part.role == "heading" for part in _below(bar)) and bar.id:
        bar.children = [*bar.children, Element("heading", bar.id)]
    bar.label = bar.id = ""


def _fit_to_screen(parent: Element, bounds: Rect) -> None:
    """Give each bar and keyboard the frame that it really covers."""
    for child in parent.children:
        frame = child.frame or Rect()
        if child.role == "toolbar" and frame.height > bounds.height / 2:
            # A floating toolbar spans the screen, and only its controls cover anything.
            child.role, child.decorative = "group", True
        elif child.role == "navbar" and 0 < frame.y < _STATUS_BAR_ZONE:
            child.frame = Rect.between(frame.x, 0, frame.right, frame.bottom)
        elif (
            child.role == "keyboard" and bounds.width > bounds.height and frame.height > frame.width
        ):
            # Its frames are still those of the upright display.
            top = bounds.height * (1 - _KEYBOARD_SHARE)
            child.frame, child.children = Rect.between(0, top, bounds.right, bounds.bottom), ()
        elif child.role == "keyboard":
            _take_in_suggestions(parent, child, frame)
        if child.children:
            _fit_to_screen(child, bounds)


def _take_in_suggestions(parent: Element, keyboard: Element, keys: Rect) -> None:
    # They are texts just above it. An app's own bar there has buttons or fields.
    strip = Rect(keys.x, keys.y - _SUGGESTIONS_HEIGHT, keys.width, _SUGGESTIONS_HEIGHT)
    rows = [
        sibling
        for sibling in parent.children
        if sibling.frame and sibling.frame.clipped(strip).resembles(sibling.frame, 1)
        if not any(part.is_control or part.id for part in (sibling, *_below(sibling)))
    ]
    if rows:
        parent.children = [sibling for sibling in parent.children if sibling not in rows]
        top = min((row.frame or keys).y for row in rows)
        keyboard.children = [*rows, *keyboard.children]
        keyboard.frame = Rect.between(keys.x, top, keys.right, keys.bottom)


def _hide_what_is_behind_a_sheet(window: Element) -> None:
    # UIKit gives each presentation a container of its own, and keeps the earlier ones listed.
    *behind, front = [c for c in window.children if c.native_role == "UITransitionView"] or [window]
    sheets = (c.frame for c in front.children if c.native_role == "UIDropShadowView")
    if behind and (sheet := next(sheets, None)):
        for element in (element for page in behind for element in _below(page)):
            element.hidden = bool(element.frame and sheet.holds(element.frame.centre))


def _mark_alert(root: Element, modal: Modal) -> bool:
    # An alert's type is often just its class, so the document's `modal` tells which node it is.
    nodes = list(_below(root))
    alerts = [node for node in nodes if node.role == "alert"]
    alerts = alerts or [node for node in nodes if node.native_role == modal.element_type]
    alerts = alerts or [n for n in nodes if n.native_role.startswith("_UIAlertController")]
    alerts = alerts or [n for n in nodes if n.children and n.label and n.label == modal.label]
    if alert := next((each for each in alerts if each.frame and each.frame.area), None):
        alert.role, alert.label = "alert", alert.label or modal.label or ""
    return alert is not None
