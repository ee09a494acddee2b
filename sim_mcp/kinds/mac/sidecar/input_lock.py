"""The pointer, keyboard, focus, clipboard and input source, of which the Mac has one each.

A posted event goes to whichever app is in front when it arrives, or to whichever window lies under
it. So each is preceded by a check, and the input lock is kept until the last has arrived.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import Quartz

from sim_mcp.base.errors import Code
from sim_mcp.kinds.mac.sidecar import ax, calls, simulators, system
from sim_mcp.kinds.mac.sidecar.app import App
from sim_mcp.kinds.mac.sidecar.ax import Element, Frame, Point
from sim_mcp.kinds.mac.sidecar.calls import Refusal

WAIT_SECONDS = 20
HOLD_SECONDS = 20
_ACTIVATION_SECONDS = 1
_ARRIVAL_SECONDS = 0.05
_SEE_THROUGH = ("Dock", "Window Server")
"""They keep windows over the whole screen that take no clicks."""

_lock = threading.Lock()


@contextmanager
def held() -> Iterator[None]:
    deadline = time.monotonic() + WAIT_SECONDS
    while not _lock.acquire(timeout=0.05):
        calls.pause()
        if time.monotonic() > deadline:
            message = f"Other leases kept the keyboard and pointer for {WAIT_SECONDS} s. Try again."
            raise Refusal(Code.BUSY, message)
    try:
        yield
    finally:
        _lock.release()


@contextmanager
def taken(app: App, window: Element | None) -> Iterator["InputLock"]:
    """Hold the input lock, with this app and window in front."""
    # A hung app fails here, where nobody waits behind it.
    app.element.get("AXRole")
    simulators.spare_window(window)
    with held():
        lock = InputLock(app)
        lock.bring_forward(window)
        try:
            yield lock
        finally:
            lock.let_events_arrive()


def post(event: Any, flags: int = 0) -> None:
    # Without flags of its own an event takes those of the keys that are held.
    Quartz.CGEventSetFlags(event, flags)
    Quartz.CGEventPost(Quartz.kCGHIDEventTap, event)


class InputLock:
    def __init__(self, app: App) -> None:
        self.app = app
        self._deadline = time.monotonic() + HOLD_SECONDS
        self._has_posted = False

    def bring_forward(self, window: Element | None) -> None:
        if window:
            state = window.get_all(("AXMinimized", "AXMain"))
            if state.get("AXMinimized"):
                window.set("AXMinimized", False)
            # Raising a window would close a menu that is open over it.
            if not state.get("AXMain"):
                window.set("AXMain", True)
                window.do("AXRaise")
        if self._is_in_front():
            return
        system.activate(self.app.pid)
        if calls.poll(self._is_in_front, _ACTIVATION_SECONDS):
            return
        self.app.element.set("AXFrontmost", True)
        if not calls.poll(self._is_in_front, _ACTIVATION_SECONDS):
            raise Refusal(
                "not_in_front",
                "macOS would not bring the app to the front. The screen may be locked, or a system "
                "dialog open. ui_tap on an element and ui_set_value work from behind.",
            )

    def confirm(self, point: Point | None = None) -> None:
        """Raise unless an event, at this point if it has one, would reach the app."""
        calls.pause()
        if time.monotonic() > self._deadline:
            message = f"One input may keep the keyboard and pointer for {HOLD_SECONDS} s."
            raise Refusal(
                Code.TIMEOUT, f"{message} Look at the screen, then send the rest in parts."
            )
        if point and not self._owns(point):
            message = "Another app's window lies over that point, or the point is off the screen."
            raise Refusal(Code.COVERED, f"{message} Name an element, or ask the user to move it.")
        if not self._is_in_front():
            message = "Another app came to the front, so the input stopped."
            raise Refusal("not_in_front", f"{message} Look at the screen before going on.")
        if calls.current.get().others_simulators:
            self.let_events_arrive()
            simulators.spare_window(self.app.element.related("AXFocusedWindow"))
            simulators.spare_window(self.app.element.at(point) if point else None)

    def post(self, event: Any, flags: int = 0) -> None:
        calls.current.get().sent = self._has_posted = True
        post(event, flags)

    def let_events_arrive(self) -> None:
        if self._has_posted:
            time.sleep(_ARRIVAL_SECONDS)
            # The app answers on the thread that takes its events.
            with suppress(Refusal):
                self.app.element.get("AXRole")

    def _is_in_front(self) -> bool:
        if system.front_pid() != self.app.pid:
            return False
        # A panel such as Spotlight takes the keys without coming to the front.
        try:
            typed_into = ax.whole_mac().related("AXFocusedApplication")
        except Refusal as refusal:
            if refusal.code not in (Code.SCREEN_NOT_READY, Code.STALE_REF):
                raise
            return True
        return not typed_into or typed_into.pid == self.app.pid

    def _owns(self, point: Point) -> bool:
        with suppress(Refusal):
            if hit := ax.whole_mac().at(point):
                # Web pages and file panels are drawn by other processes, inside the app's window.
                return any(each.pid == self.app.pid for each in hit.lineage())
        calls.pause()
        there = (
            window["pid"]
            for window in system.windows_on_screen()
            if window["owner"] not in _SEE_THROUGH and Frame(*window["frame"]).holds(point)
        )
        return bool(next(there, None) == self.app.pid)
