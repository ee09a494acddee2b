"""The `hid` call: a stream of touches, keys and buttons, acted on as they arrive."""

from __future__ import annotations

import contextlib
import math
import os

from ..ui.display import Display
from ..ui.hand import Hand
from . import target
from .grpc import INTERNAL, INVALID_ARGUMENT, Status

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..device import Device
    from ..files import Json
    from ..ui.node import Point
    from .companion import Call

# Seconds under Xcode 27.
_CONNECT, _FLUSH = 0.2, 0.08


def perform(call: Call) -> None:
    companion = call.companion
    while not companion.hid_lock.acquire(timeout=0.02):
        call.stream.sleep(0)
    try:
        call.booted()
        if "hid" not in companion.warm:
            call.spend(_CONNECT)
            companion.warm.add("hid")
        _Operation(call).run()
        _die_if_due(call)
    finally:
        companion.hid_lock.release()
    call.send({})


def _die_if_due(call: Call) -> None:
    with call.device() as device:
        chosen = device.data.get("companion", {})
        if left := chosen.get("die_after_input"):
            chosen["die_after_input"] = left - 1
    if left == 1:
        call.record_events()
        os.kill(os.getpid(), 9)


class _Operation:
    def __init__(self, call: Call) -> None:
        self._call = call
        self._hand = Hand("idb")
        # Where this call has a finger on the glass.
        self._finger: Point | None = None
        self._buttons: set[str] = set()

    def run(self) -> None:
        call = self._call
        try:
            while (event := call.receive()) is not None:
                self._take(event)
            call.spend(_FLUSH)
        except Exception:
            # A call that fails or is cancelled lifts its finger, but not its keys.
            if self._finger:
                with contextlib.suppress(Status), call.booted() as device:
                    self._hand.up(device, self._finger)
            raise
        if self._finger:
            with call.booted() as device:
                self._hand.rest(device)

    def _take(self, event: Json) -> None:
        call = self._call
        is_old = call.companion.release == "old"
        match event:
            case {"press": press}:
                self._press(press.get("action", {}), press.get("direction", "DOWN"))
            case {"delay": delay}:
                self._wait(delay.get("duration", 0))
            case {"swipe": swipe}:
                self._touch(swipe.get("start", {}), "DOWN")
                self._wait(swipe.get("duration", 0))
                self._touch(swipe.get("end", {}), "UP")
            case {"pinch": pinch} if not is_old:
                self._pinch(pinch)
            case {"shake": _} if not is_old:
                with call.booted() as device:
                    self._hand.shake(device)
            case {"orientation": orientation} if not is_old:
                with call.booted() as device:
                    target.turn(device, orientation, call.choices(device)["hid_orientation"])
            case _:
                raise Status(INVALID_ARGUMENT, "Unrecognized request.event")

    def _wait(self, seconds: float) -> None:
        self._hand.now += max(seconds, 0)
        self._call.spend(max(seconds, 0))

    def _press(self, action: Json, direction: str) -> None:
        if direction not in ("DOWN", "UP"):
            raise Status(INVALID_ARGUMENT, "Unrecognized press.direction")
        match action:
            case {"touch": touch}:
                self._touch(touch.get("point", {}), direction)
            case {"key": key}:
                with self._call.booted() as device:
                    move = self._hand.key_down if direction == "DOWN" else self._hand.key_up
                    move(device, key.get("keycode", 0))
            case {"button": button}:
                self._button(button.get("button", "APPLE_PAY"), direction)
            case _:
                raise Status(INVALID_ARGUMENT, "Unrecognized press.action")

    def _button(self, name: object, direction: str) -> None:
        if not isinstance(name, str):
            raise Status(INVALID_ARGUMENT, "Unrecognized hid button type")
        if direction == "DOWN":
            self._buttons.add(name)
        elif name in self._buttons:
            self._buttons.remove(name)
            with self._call.booted() as device:
                self._hand.button(device, name.lower().replace("_", "-"))

    def _touch(self, place: Json, direction: str) -> None:
        with self._call.booted() as device:
            point = self._on_glass(device, place.get("x", 0), place.get("y", 0))
            self._finger = point if direction == "DOWN" else None
            (self._hand.down if direction == "DOWN" else self._hand.up)(device, point)

    def _pinch(self, pinch: Json) -> None:
        """The fingers lie to the left and the right of the centre."""
        x, y = (pinch.get("center", {}).get(axis, 0) for axis in "xy")
        radius = pinch["radius"] if pinch.get("radius", 0) > 0 else 100
        self._wait(pinch["duration"] if pinch.get("duration", 0) > 0 else 0.5)
        with self._call.booted() as device:
            before, after = (
                (self._on_glass(device, x - reach, y), self._on_glass(device, x + reach, y))
                for reach in (radius, radius * pinch.get("scale", 0))
            )
            self._hand.pinch(device, before, after)

    def _on_glass(self, device: Device, x: float, y: float) -> Point:
        """Only a companion that knows the display's rotation turns points, and clamps them."""
        if not (math.isfinite(x) and math.isfinite(y)):
            raise Status(INTERNAL, f"Touch point ({x}, {y}) is not a real position")
        if self._call.choices(device)["landscape"] == "portrait":
            return x, y
        display = Display(device)
        width, height = display.size
        return display.physical((min(max(x, 0), width - 0.5), min(max(y, 0), height - 0.5)))
