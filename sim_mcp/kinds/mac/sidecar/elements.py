"""Acting on an element: through Accessibility if it allows, and otherwise as a person would."""

from contextlib import AbstractContextManager

from sim_mcp.kinds.mac.sidecar import attributes, ax, input_lock, menus, pasteboard, pointer
from sim_mcp.kinds.mac.sidecar.app import App
from sim_mcp.kinds.mac.sidecar.ax import Element, Point
from sim_mcp.kinds.mac.sidecar.calls import Refusal

RIGHT_CLICK = "right_click"

_TEXT_ROLES = ("AXTextField", "AXTextArea", "AXComboBox", "AXSecureTextField")
_CLIPPING_ROLES = ("AXScrollArea", "AXWindow")


def press(app: App, window: Element, element: Element, action: str | None) -> None:
    actions, role = element.actions(), element.get("AXRole")
    if action and action != RIGHT_CLICK:
        _do(app, element, attributes.known(action, [*actions, RIGHT_CLICK], "action"))
    elif not action and role in _TEXT_ROLES and element.can_set("AXFocused"):
        ax.send("AXFocused", lambda: element.set("AXFocused", True))
    elif not action and "AXPress" in actions:
        _do(app, element, "AXPress")
    elif not action and role == "AXRow" and element.can_set("AXSelected"):
        ax.send("AXSelected", lambda: element.set("AXSelected", True))
    else:
        with input_lock.taken(app, window) as taken, minding_clipboard(app, element):
            pointer.click(taken, aim(element), right=bool(action))
            taken.let_events_arrive()


def _do(app: App, element: Element, action: str) -> None:
    # The input lock is taken only for the clipboard's sake, so most presses wait for nobody.
    if menus.is_like(element, C="copy", X="cut", V="paste"):
        with input_lock.held(), minding_clipboard(app, element):
            ax.send(action, lambda: element.do(action))
    else:
        with pasteboard.noticing(app.pid, input_lock.held):
            ax.send(action, lambda: element.do(action))


def minding_clipboard(app: App, element: Element | None) -> AbstractContextManager[None]:
    """Around the use of an element, which may copy or paste. The caller holds the input lock."""
    if element and menus.is_like(element, C="copy", X="cut"):
        return pasteboard.copying(app.pid)
    if element and menus.is_like(element, V="paste"):
        pasteboard.require_own()
    return pasteboard.noticing(app.pid)


def set_value(element: Element, text: str) -> bool:
    """Set a value, or return false, having done nothing, if the app does not allow it."""
    if not element.can_set("AXValue"):
        return False
    value: str | float = text
    if element.get("AXRole") == "AXSlider":
        ends = element.get_all(("AXMinValue", "AXMaxValue"))
        least, most = ends.get("AXMinValue", 0), ends.get("AXMaxValue", 1)
        value = least + (most - least) * float(text) / 100
    ax.send("AXValue", lambda: element.set("AXValue", value))
    return True


def aim(element: Element) -> Point:
    """The middle of what shows of it."""
    point = _middle(element)
    if not point and "AXScrollToVisible" in element.actions():
        element.do("AXScrollToVisible")
        point = _middle(element)
    if not point:
        message = "The element must be clicked, and does not show. Bring it in with ui_scroll."
        raise Refusal("offscreen", message)
    return point


def _middle(element: Element) -> Point | None:
    if not (frame := element.frame()):
        return None
    for ancestor in element.lineage():
        values = ancestor.get_all(("AXRole", "AXPosition", "AXSize"))
        if values.get("AXRole") in _CLIPPING_ROLES and (clip := ax.frame_in(values)):
            frame = frame.clipped(clip)
    if not (frame.width and frame.height):
        return None
    return Point(frame.x + frame.width / 2, frame.y + frame.height / 2)
