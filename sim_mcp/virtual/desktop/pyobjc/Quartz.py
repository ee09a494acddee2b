import time
from typing import Any

from sim_mcp.virtual.desktop import bridge, events, state

kCGEventLeftMouseDown, kCGEventLeftMouseUp = 1, 2
kCGEventRightMouseDown, kCGEventRightMouseUp = 3, 4
kCGEventMouseMoved, kCGEventLeftMouseDragged = 5, 6
kCGMouseButtonLeft, kCGMouseButtonRight = 0, 1
kCGMouseEventClickState = 1
kCGScrollEventUnitPixel = 0
kCGHIDEventTap = 0
kCGEventSourceStateCombinedSessionState = 0
kCGEventFlagMaskShift, kCGEventFlagMaskControl = 0x20000, 0x40000
kCGEventFlagMaskAlternate, kCGEventFlagMaskCommand = 0x80000, 0x100000
kCGWindowListOptionOnScreenOnly, kCGWindowListExcludeDesktopElements = 1, 16
kCGNullWindowID = 0

_Event = dict[str, Any]


def CGEventSourceKeyState(source_state: int, code: int) -> bool:
    return code in state.look().data["held"]


def CGEventSourceButtonState(source_state: int, button: int) -> bool:
    down = state.look().data["mouse"]
    return bool(down) and down["type"] == (kCGEventLeftMouseDown, kCGEventRightMouseDown)[button]


def CGEventCreate(source: None) -> _Event:
    return {"point": (state.look().data["mouse"] or {}).get("point", [0, 0])}


def CGEventGetLocation(event: _Event) -> tuple[float, ...]:
    return tuple(event["point"])


def CGEventCreateKeyboardEvent(source: None, code: int, down: bool) -> _Event:
    return {"code": code, "down": down}


def CGEventKeyboardSetUnicodeString(event: _Event, length: int, text: str) -> None:
    units = text.encode("utf-16-le")
    if len(units) != 2 * length:
        raise ValueError(f"Expecting a string of {length} UTF-16 units")
    event["text"] = units[:40].decode("utf-16-le", "replace")


def CGEventKeyboardGetUnicodeString(
    event: _Event, most: int, length: None, text: None
) -> tuple[int, str]:
    bridge.out(length, text)
    found = event.get("text") or events.character(state.look().data["source"], event["code"])
    return len(found), found


def CGEventCreateMouseEvent(source: None, kind: int, point: Any, button: int) -> _Event:
    x, y = point
    return {"type": kind, "point": [x, y]}


def CGEventCreateScrollWheelEvent2(
    source: None, unit: int, wheels: int, down: int, across: int, third: int
) -> _Event:
    if not all(isinstance(each, int) for each in (down, across, third)):
        raise ValueError("depythonifying 'int', got 'float'")
    return {"type": "wheel", "point": [0, 0], "down": down, "across": across}


def CGEventSetLocation(event: _Event, point: Any) -> None:
    event["point"] = list(point)


def CGEventSetIntegerValueField(event: _Event, field: int, value: int) -> None:
    assert field == kCGMouseEventClickState
    event["clicks"] = value


def CGEventSetFlags(event: _Event, flags: int) -> None:
    event["flags"] = flags


def CGEventPost(tap: int, event: _Event) -> None:
    """It never says whether the event went anywhere."""
    with state.change() as desktop:
        inherited = events.COMMAND * (55 in desktop.data["held"])
        if "Accessibility" in desktop.data["granted"]:
            desktop.data["queue"].append({"flags": inherited, **event, "posted": time.time()})


def CGPreflightScreenCaptureAccess() -> bool:
    return bridge.is_granted("Screen Recording")


def CGRequestScreenCaptureAccess() -> bool:
    return bridge.prompt_for("Screen Recording")


def CGWindowListCopyWindowInfo(options: int, relative_to: int) -> bridge.NSArray:
    desktop = state.look()
    rows = [_row(1, 97, "Dock", 20, (0, 0, 1400, 1000))]
    if overlay := desktop.data["overlay"]:
        rows.append(_row(2, 96, "Overlay", 3, overlay))
    for number, app, window in desktop.showing():
        rows.append(_row(number, app.pid, app.name, 0, window.frame))
        if CGPreflightScreenCaptureAccess():
            rows[-1]["kCGWindowName"] = window.attributes["AXTitle"]
    return bridge.NSArray(rows)


def _row(number: int, pid: int, owner: str, layer: int, frame: Any) -> dict[str, Any]:
    return {
        "kCGWindowNumber": number,
        "kCGWindowOwnerPID": pid,
        "kCGWindowOwnerName": owner,
        "kCGWindowLayer": layer,
        "kCGWindowAlpha": 1.0,
        "kCGWindowBounds": dict(zip(("X", "Y", "Width", "Height"), frame, strict=True)),
    }
