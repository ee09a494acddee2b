"""Clicks, drags and the wheel."""

from contextlib import ExitStack

import Quartz

from sim_mcp.kinds.mac.sidecar import calls
from sim_mcp.kinds.mac.sidecar.ax import Point
from sim_mcp.kinds.mac.sidecar.input_lock import InputLock, post

_CLICK_SECONDS = 0.02
_DRAG_STEPS = 18
_REST_SECONDS = 0.1

_LEFT = Quartz.kCGMouseButtonLeft, Quartz.kCGEventLeftMouseDown, Quartz.kCGEventLeftMouseUp
_RIGHT = Quartz.kCGMouseButtonRight, Quartz.kCGEventRightMouseDown, Quartz.kCGEventRightMouseUp


def click(
    lock: InputLock, point: Point, count: int = 1, hold: float = 0, right: bool = False
) -> None:
    button, down, up = _RIGHT if right else _LEFT
    _move_to(lock, point)
    for number in range(1, count + 1):
        lock.confirm(point)
        _post(lock, down, point, button, number)
        try:
            calls.pause(hold or _CLICK_SECONDS)
        finally:
            _post(lock, up, point, button, number)


def drag(
    lock: InputLock, start: Point, end: Point, seconds: float, hold: float, rest: bool
) -> None:
    button, down, up = _LEFT
    lock.confirm(end)
    _move_to(lock, start)
    lock.confirm(start)
    here = start
    with ExitStack() as pressed:
        _post(lock, down, start, button, 1)
        pressed.callback(lambda: _post(lock, up, here, button, 1))
        calls.pause(hold or _CLICK_SECONDS)
        for step in range(1, _DRAG_STEPS + 1):
            lock.confirm()
            share = step / _DRAG_STEPS
            here = Point(start.x + (end.x - start.x) * share, start.y + (end.y - start.y) * share)
            _post(lock, Quartz.kCGEventLeftMouseDragged, here, button, 1)
            calls.pause(seconds / _DRAG_STEPS)
        calls.pause(_REST_SECONDS * rest)


def scroll(lock: InputLock, point: Point, across: int, down: int) -> None:
    """Move the content under `point` so many points."""
    _move_to(lock, point)
    lock.confirm(point)
    event = Quartz.CGEventCreateScrollWheelEvent2(
        None, Quartz.kCGScrollEventUnitPixel, 2, down, across, 0
    )
    Quartz.CGEventSetLocation(event, tuple(point))
    lock.post(event)


def let_go() -> None:
    for button, _, up in (_LEFT, _RIGHT):
        if Quartz.CGEventSourceButtonState(Quartz.kCGEventSourceStateCombinedSessionState, button):
            here = Quartz.CGEventGetLocation(Quartz.CGEventCreate(None))
            post(Quartz.CGEventCreateMouseEvent(None, up, here, button))


def _move_to(lock: InputLock, point: Point) -> None:
    lock.confirm(point)
    _post(lock, Quartz.kCGEventMouseMoved, point, Quartz.kCGMouseButtonLeft, 0)


def _post(lock: InputLock, kind: int, point: Point, button: int, clicks: int) -> None:
    event = Quartz.CGEventCreateMouseEvent(None, kind, tuple(point), button)
    Quartz.CGEventSetIntegerValueField(event, Quartz.kCGMouseEventClickState, clicks)
    lock.post(event)
