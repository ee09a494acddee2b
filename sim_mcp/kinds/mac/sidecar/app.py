"""A leased app: its windows, and the numbers by which the daemon names its elements."""

import itertools
import threading
import time
from collections import OrderedDict
from typing import Any

from sim_mcp.base.errors import Code
from sim_mcp.kinds.mac.sidecar import ax, system
from sim_mcp.kinds.mac.sidecar.ax import Element, Frame, Point
from sim_mcp.kinds.mac.sidecar.calls import Refusal

_HANDLES_KEPT = 150_000
_BUILD_SECONDS = 4
"""Electron waits 2 s before it begins."""

# A number that an earlier agent gave out must mean nothing to this one.
_numbers = itertools.count(time.time_ns() // 1000)


class App:
    def __init__(self, pid: int) -> None:
        self.pid = pid
        self.element = ax.application(pid)
        self.chosen: Element | None = None
        """The window that the holder asked for."""
        self._handles: OrderedDict[Element, int] = OrderedDict()
        self._elements: dict[int, Element] = {}
        self._naming = threading.Lock()
        self._is_awake = False
        self.built_by = 0.0
        """Until when its tree may still be filling, on the monotonic clock."""

    def handle(self, element: Element) -> int:
        with self._naming:
            number = self._handles.pop(element, None) or next(_numbers)
            self._handles[element], self._elements[number] = number, element
            if len(self._handles) > _HANDLES_KEPT:
                del self._elements[self._handles.popitem(last=False)[1]]
            return number

    def resolve(self, handle: int) -> Element:
        if not (element := self._elements.get(handle)):
            raise ax.gone()
        return element

    def wake(self) -> None:
        """Ask the app to build its tree, which Electron and Chromium otherwise do not."""
        if not self._is_awake:
            self.element.get("AXRole")
            was_awake = self.element.get("AXManualAccessibility")
            has_taken_it = not self.element.set("AXManualAccessibility", True)
            # Older releases of Electron take it, and yet answer that they lack the attribute.
            if not was_awake and (has_taken_it or system.is_electron(self.pid)):
                self.built_by = time.monotonic() + _BUILD_SECONDS
            self._is_awake = True

    def windows(self) -> list[Element]:
        return self.element.several("AXWindows")

    def window_in_use(self) -> Element | None:
        """A modal dialog, or else the chosen window while it is open, or else the focused one."""
        windows = self.windows()
        if modal := next((each for each in windows if each.get("AXModal")), None):
            return modal
        if self.chosen in windows:
            return self.chosen
        focused = self.element.related("AXFocusedWindow") or self.element.related("AXMainWindow")
        # A sheet that has the focus is read as part of its window.
        holders = (each for each in focused.lineage() if each in windows) if focused else ()
        return next(iter(holders), None) or focused or next(iter(windows), None)

    def window(self, handle: int | None = None) -> Element:
        if not (window := self.resolve(handle) if handle else self.window_in_use()):
            message = "The app has no window on this desktop. Open one with mac_menu or ui_key."
            raise Refusal(Code.NOT_FOUND, message)
        return window

    def window_number(self, handle: int | None) -> int:
        """The window's number, as the window server and `screencapture` know it."""
        system.require(system.SCREEN_RECORDING)
        own = [each for each in system.windows_on_screen() if each["pid"] == self.pid]
        try:
            window = self.window(handle)
            frame, title = frame_of(window), window.get("AXTitle")
        except Refusal as refusal:
            if refusal.code != Code.TIMEOUT:
                raise
            own = [each for each in own if each["layer"] == 0]
        else:
            own = [each for each in own if _is_same_place(each["frame"], frame)]
            own.sort(key=lambda each: each["title"] != title)
        if not own:
            message = "The window is minimised, hidden or on another desktop."
            raise Refusal("offscreen", f"{message} Show it with mac_windows and focus.")
        return int(own[0]["number"])


def frame_of(window: Element) -> Frame:
    if not (frame := window.frame()):
        raise Refusal(Code.SCREEN_NOT_READY, "The window has no place yet. Try again shortly.")
    return frame


def on_screen(window: Element, point: list[float]) -> Point:
    """Where a point of the window lies now."""
    frame = frame_of(window)
    return Point(frame.x + point[0], frame.y + point[1])


def _is_same_place(sides: Any, frame: Frame) -> bool:
    return all(abs(one - other) <= 2 for one, other in zip(sides, frame, strict=True))
