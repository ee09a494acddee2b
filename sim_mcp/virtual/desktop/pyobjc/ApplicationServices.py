"""A failure is a return code. Each output takes None, and comes back after the code."""

import time
import weakref
from collections.abc import Callable
from typing import Any

from sim_mcp.virtual import files
from sim_mcp.virtual.desktop import bridge, state
from sim_mcp.virtual.desktop.bridge import Box, NSArray, Ref
from sim_mcp.virtual.desktop.widgets import Boxed, Widget, holds

kAXTrustedCheckOptionPrompt = "AXTrustedCheckOptionPrompt"

_ILLEGAL_ARGUMENT, _INVALID, _CANNOT_COMPLETE = -25201, -25202, -25204
_NO_ATTRIBUTE, _NO_ACTION, _NO_NOTIFICATION = -25205, -25206, -25207
_DISABLED, _NO_VALUE, _NO_PARAMETERIZED = -25211, -25212, -25213
_WHOLE_MAC, _OVERLAY = 0, 96

_limits = {"seconds": 6.0}
_Result = tuple[int, Any]


def AXIsProcessTrusted() -> bool:
    return bridge.is_granted("Accessibility")


def AXIsProcessTrustedWithOptions(options: dict[str, bool]) -> bool:
    prompts = options.get(kAXTrustedCheckOptionPrompt)
    return bridge.prompt_for("Accessibility") if prompts else AXIsProcessTrusted()


def AXUIElementGetTypeID() -> int:
    return 101


def AXValueGetTypeID() -> int:
    return 102


def AXUIElementCreateApplication(pid: int) -> Ref:
    return Ref(pid, "app")


def AXUIElementCreateSystemWide() -> Ref:
    return Ref(_WHOLE_MAC, "")


def AXUIElementSetMessagingTimeout(element: Ref, seconds: float) -> int:
    if element.pid == _WHOLE_MAC:
        _limits["seconds"] = seconds
    return 0


def AXUIElementGetPid(element: Ref, pid: None) -> _Result:
    bridge.out(pid)
    return 0, element.pid


def AXValueCreate(kind: int, value: Any) -> Box:
    first, second = value
    if kind == 4 and not (isinstance(first, int) and isinstance(second, int)):
        raise ValueError("depythonifying 'long', got 'float'")
    return Box(kind, (first, second))


def AXValueGetType(box: Box) -> int:
    return box._kind


def AXValueGetValue(box: Box, kind: int, value: None) -> tuple[bool, Any]:
    bridge.out(value)
    return (True, box._value) if kind == box._kind else (False, None)


def AXUIElementCopyAttributeValue(element: Ref, name: str, value: None) -> _Result:
    if element.pid == _WHOLE_MAC and name == "AXFocusedApplication":
        front = Ref(state.look().data["front"], "app")
        return _read(front, value, lambda widget: widget)
    error, known = _read(element, value, Widget.everything)
    if error or name not in known:
        return error or _NO_ATTRIBUTE, None
    return (_NO_VALUE, None) if known[name] is None else (0, _bridged(element.pid, known[name]))


def AXUIElementCopyMultipleAttributeValues(
    element: Ref, names: list[str], options: int, values: None
) -> _Result:
    def read(widget: Widget) -> list[Any]:
        known = widget.everything()
        return [Boxed(5, _NO_VALUE) if known.get(n) is None else known[n] for n in names]

    return _read(element, values, read)


def AXUIElementCopyAttributeNames(element: Ref, names: None) -> _Result:
    return _read(element, names, lambda widget: list(widget.everything()))


def AXUIElementCopyActionNames(element: Ref, names: None) -> _Result:
    return _read(element, names, lambda widget: list(widget.actions))


def AXUIElementCopyParameterizedAttributeNames(element: Ref, names: None) -> _Result:
    return _read(element, names, lambda widget: list(widget.parameterized))


def AXUIElementIsAttributeSettable(element: Ref, name: str, settable: None) -> _Result:
    return _read(element, settable, lambda widget: name in widget.setters)


def AXUIElementCopyParameterizedAttributeValue(
    element: Ref, name: str, parameter: Any, value: None
) -> _Result:
    error, known = _read(element, value, lambda widget: widget.parameterized)
    if error or name not in known:
        return error or _NO_PARAMETERIZED, None
    if isinstance(parameter, Box) != name.endswith("ForRange"):
        return _ILLEGAL_ARGUMENT, None
    found = known[name](_opened(parameter))
    return (_ILLEGAL_ARGUMENT, None) if found is None else (0, _bridged(element.pid, found))


def AXUIElementCopyElementAtPosition(element: Ref, x: float, y: float, found: None) -> _Result:
    desktop, is_anywhere = state.look(), element.pid == _WHOLE_MAC
    if is_anywhere and holds(desktop.data["overlay"], (x, y)):
        return 0, Ref(_OVERLAY, "overlay")
    for app in desktop.running():
        if (is_anywhere or app.pid == element.pid) and (path := app.under((x, y))):
            return _read(Ref(app.pid, path[0].key), found, lambda widget: widget)
    return _NO_VALUE, None


def AXUIElementSetAttributeValue(element: Ref, name: str, value: Any) -> int:
    return _change(element, _NO_ATTRIBUTE, lambda w: w.setters.get(name), _opened(value))


def AXUIElementPerformAction(element: Ref, action: str) -> int:
    return _change(element, _NO_ACTION, lambda widget: widget.actions.get(action))


class _Observer:
    def __init__(self, pid: int, callback: Any) -> None:
        self.pid = pid
        self.names: set[str] = set()
        self._callback = weakref.ref(callback)
        self._seen = len(state.look().data["notifications"])

    def __call__(self) -> None:
        notifications, callback = state.look().data["notifications"], self._callback()
        assert callback, "the callback was freed, which crashes a real process"
        for pid, name, key in notifications[self._seen :]:
            if pid == self.pid and name in self.names:
                callback(self, Ref(pid, key), name, None)
        self._seen = len(notifications)


def AXObserverCreate(pid: int, callback: Any, observer: None) -> _Result:
    bridge.out(observer)
    if not hasattr(callback, "pyobjc_closure"):
        raise TypeError("Callable argument is not a PyObjC closure")
    return 0, _Observer(pid, callback)


def AXObserverAddNotification(observer: _Observer, element: Ref, name: str, context: None) -> int:
    if error := _reach(element) or _NO_NOTIFICATION * (not name.startswith("AX")):
        return error
    observer.names.add(name)
    return 0


def AXObserverGetRunLoopSource(observer: _Observer) -> _Observer:
    return observer


def _reach(element: Ref) -> int:
    """Wait as a message to the element's app would."""
    if not AXIsProcessTrusted():
        return _DISABLED
    began, is_logged = time.monotonic(), False
    while (launch := state.look().data["apps"].get(str(element.pid))) and launch["hang"]:
        if not is_logged:
            files.append(
                f"{state.own_folder()}/blocked.jsonl", {"clipboard": state.look().clipboard}
            )
            is_logged = True
        if launch["hang"] == "times out" and time.monotonic() - began > _limits["seconds"]:
            return _CANNOT_COMPLETE
        time.sleep(0.02)
    return 0 if launch else _CANNOT_COMPLETE


def _read(element: Ref, output: None, read: Callable[[Widget], Any]) -> _Result:
    bridge.out(output)
    if error := _reach(element):
        return error, None
    widget = state.look().widgets(element.pid).get(element.key)
    return (0, _bridged(element.pid, read(widget))) if widget else (_INVALID, None)


def _change(element: Ref, lacking: int, find: Callable[[Widget], Any], *value: Any) -> int:
    if error := _reach(element):
        return error
    with state.change() as desktop:
        if not (widget := desktop.widgets(element.pid).get(element.key)):
            return _INVALID
        if not (handler := find(widget)):
            return lacking
        handler(*value)
        # An app that quits does not answer.
        return 0 if desktop.app(element.pid) else _CANNOT_COMPLETE


def _opened(value: Any) -> Any:
    return Boxed(value._kind, value._value) if isinstance(value, Box) else value


def _bridged(pid: int, value: Any) -> Any:
    if isinstance(value, Widget):
        return Ref(pid, value.key)
    if isinstance(value, Boxed):
        return Box(*value)
    return NSArray(_bridged(pid, each) for each in value) if isinstance(value, list) else value
