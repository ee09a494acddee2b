"""Recognising containers in AXe's flat tree, which names no list, bar, keyboard or wheel.

Labels are translated, so everything here goes by shape and by the few ids that are not. A wrong
guess costs a needless scroll or a refusal: what is pressed is decided by a hit test.
"""

from sim_mcp.kinds.simulator.programs import IDB
from sim_mcp.screen.model.element import Element
from sim_mcp.screen.model.geometry import Rect
from sim_mcp.screen.model.roles import FIELDS

_KEY_IDS = {"shift", "delete", "more", "space", "return", "emoji", "dictation"}
_FEWEST_KEYS = 10
_ABOVE_KEYS = 50
"""The height of a row of suggestions, or of the emoji keyboard's search field."""
_KEYBOARD_EDGE = 8
_NAVBAR_ZONE = 110
_NAVBAR_BELOW_TITLE = 32
_SHORTEST_WHEEL = 100
_ALERT_WIDTHS = 220, 340
_ALERT_BUTTON_HEIGHTS = 40, 80
_UNLISTED = (
    "Part of the screen lists nothing, and may be web content, which AXe cannot read. Use "
    f"ui_screenshot with x and y, or for idb, which can, {IDB.install}"
)


def recognise(root: Element) -> str:
    """Regroup the tree in place. Returns a notice of what it seems to leave out, if anything."""
    if not (bounds := root.frame) or not bounds.area:
        return ""
    _gather_keyboard(root, bounds)
    _mark_tab_bar(root, bounds)
    has_a_gap = _mark_lists_and_wheels(root, bounds)
    _gather_navbar(root, bounds)
    _gather_alert(root, bounds)
    return _UNLISTED if has_a_gap else ""


def _frame(element: Element) -> Rect:
    return element.frame or Rect()


def _buttons(elements: list[Element]) -> list[Element]:
    """The buttons among these and their children, as emoji keys are in a group."""
    return [e for each in elements for e in (each, *each.children) if e.role == "button"]


def _gather_keyboard(root: Element, bounds: Rect) -> None:
    # Its parts follow the app's own elements as loose siblings, among them a bare backdrop.
    for parent in (root, *root.children):
        siblings = list(parent.children)
        if not (parts := _keyboard_parts(siblings, bounds)):
            continue
        for key in _buttons(parts):
            key.role = "key"
        top = min(_frame(part).y for part in parts) - _KEYBOARD_EDGE
        area = Rect.between(0, top, bounds.right, bounds.bottom)
        parent.children = [sibling for sibling in siblings if sibling not in parts]
        root.children = [*root.children, Element("keyboard", frame=area, children=parts)]
        return


def _keyboard_parts(siblings: list[Element], bounds: Rect) -> list[Element]:
    marks = [s for s in siblings if s.role == "button" and s.id.lower() in _KEY_IDS]
    backdrop = next((s for s in siblings if _is_backdrop(s, bounds)), None)
    letters = [s for s in siblings if s.role == "button" and len(s.label) == 1 and not s.id]
    # A number pad has no id at all. An app's own pad for a PIN has no field to go with it.
    is_a_pad = len(letters) >= _FEWEST_KEYS and any(map(_has_a_field, siblings))
    if backdrop and (marks or is_a_pad):
        top = _frame(backdrop).y - _ABOVE_KEYS
    elif len({mark.id for mark in marks}) > 2 and len(letters) >= _FEWEST_KEYS:
        top = min(_frame(key).y for key in (*marks, *letters))
    else:
        return []

    def is_part(element: Element) -> bool:
        frame = _frame(element)
        is_wide = frame.width > 0.7 * bounds.width
        is_the_apps = is_wide and (element.role == "button" or _is_tab_bar(element, bounds))
        return frame.y >= top - 1 and not is_the_apps

    first = last = siblings.index(backdrop or marks[-1])
    while first and is_part(siblings[first - 1]):
        first -= 1
    while last + 1 < len(siblings) and is_part(siblings[last + 1]):
        last += 1
    parts = siblings[first : last + 1]
    return parts if len(_buttons(parts)) >= _FEWEST_KEYS else []


def _has_a_field(element: Element) -> bool:
    return element.role in FIELDS or any(map(_has_a_field, element.children))


def _is_foot(frame: Rect, bounds: Rect) -> bool:
    return frame.width >= bounds.width - 1 and abs(frame.bottom - bounds.bottom) <= 1


def _is_backdrop(element: Element, bounds: Rect) -> bool:
    frame = _frame(element)
    is_bare = element.role == "group" and not (element.label or element.children)
    return is_bare and _is_foot(frame, bounds) and 0.2 < frame.height / bounds.height < 0.65


def _is_tab_bar(element: Element, bounds: Rect) -> bool:
    if element.role not in ("group", "tabgroup") or not element.label:
        return False
    frame = _frame(element)
    holds_tabs = all(tab.role in ("radio", "tab") for tab in element.children)
    fits = _is_foot(frame, bounds) and 40 <= frame.height <= 100 and holds_tabs
    return fits or element.label == "Tab Bar"


def _mark_tab_bar(root: Element, bounds: Rect) -> None:
    for bar in root.children:
        if _is_tab_bar(bar, bounds):
            bar.role = "tabbar"
            for tab in bar.children:
                tab.role = "tab" if tab.role in ("button", "radio") else tab.role


def _mark_lists_and_wheels(parent: Element, bounds: Rect) -> bool:
    """Mark containers, and return whether a large one has nothing in it."""
    has_a_gap = False
    for child in parent.children:
        frame = _frame(child)
        if child.role == "slider" and frame.height >= _SHORTEST_WHEEL:
            child.role = "picker"
        if child.role not in ("group", "scroll", "webview", "webarea"):
            continue
        if not child.children:
            has_a_gap |= frame.clipped(bounds).area > bounds.area / 4
            continue
        overflows = any(e.frame and not frame.holds(e.frame.centre) for e in child.children)
        if frame.area and (overflows or frame.height > bounds.height / 3):
            child.role = "scroll"
        has_a_gap |= _mark_lists_and_wheels(child, bounds)
    return has_a_gap


def _gather_navbar(root: Element, bounds: Rect) -> None:
    # Its title and buttons are loose too, beside a list that may scroll under them.
    lists = [_frame(child) for child in root.children if child.role == "scroll"]
    high = [(c, c.frame.centre.y) for c in root.children if c.frame and c.role != "scroll"]
    high = [(child, y) for child, y in high if 0 <= y < _NAVBAR_ZONE]
    rows = [y for child, y in high if child.role == "heading" or child.id == "BackButton"]
    if not (rows and any(frame.y < max(rows) for frame in lists)):
        return
    area = Rect(0, 0, bounds.width, max(rows) + _NAVBAR_BELOW_TITLE)
    items = dict.fromkeys(child for child, y in high if y < area.bottom)
    others = [child for child in root.children if child not in items]
    root.children = [Element("navbar", frame=area, children=list(items)), *others]


def _gather_alert(root: Element, bounds: Rect) -> None:
    # An app's alert can be just its texts, and under them a block of buttons, in mid-screen.
    loose = [e for e in root.children if e.role != "keyboard" and _frame(e).y > _ABOVE_KEYS]
    buttons = [_frame(e) for e in loose if e.role == "button"]
    texts = [e for e in loose if e.role in ("text", "heading")]
    fields = [e for e in loose if e.role in FIELDS]
    if not (buttons and 0 < len(texts) < 3) or len(loose) > len(buttons) + len(texts) + len(fields):
        return
    left, right = min(b.x for b in buttons), max(b.right for b in buttons)
    top, bottom = min(_frame(e).y for e in loose), max(b.bottom for b in buttons)
    area = Rect.between(left, top, right, bottom)
    if (
        _ALERT_WIDTHS[0] <= area.width <= _ALERT_WIDTHS[1]
        and abs(area.centre.x - bounds.centre.x) < 4
        and (fields or abs(area.centre.y - bounds.centre.y) < bounds.height / 8)
        and all(_ALERT_BUTTON_HEIGHTS[0] <= b.height <= _ALERT_BUTTON_HEIGHTS[1] for b in buttons)
        and all(_frame(e).bottom <= min(b.y for b in buttons) for e in (*texts, *fields))
        and all(area.holds(_frame(e).centre) for e in loose)
    ):
        alert = Element("alert", texts[0].label, frame=area, children=loose)
        root.children = [*(child for child in root.children if child not in loose), alert]
