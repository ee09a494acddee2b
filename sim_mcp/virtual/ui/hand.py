"""Turns a finger's movements into taps, long presses and swipes, and delivers those and keys.

A hand keeps its own clock, moved only by the waits that its caller declares, so that a busy
machine cannot stretch a tap into a long press. Between hands, the wall clock counts.
"""

from __future__ import annotations

import math
import time

from .. import files
from . import keyboard
from .display import Display

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from ..device import Device
    from .node import Node, Point

SLOP = 10
LONG_PRESS_SECONDS = 0.5
DOUBLE_TAP_SECONDS = 0.35
HOME_EDGE = 24
# A switch misses a touch that ends at once.
SWITCH_HOLD_SECONDS = 0.01


class Hand:
    """Touches are in physical points. Use it while the device is locked."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.now = time.time()
        # Two real AXe processes are a second apart, so their taps never make a double tap.
        self._source = path if path == "idb" else f"{path} {self.now}"

    def down(self, device: Device, point: Point) -> None:
        """A finger that is already down moves, and only where it comes up matters."""
        if not device.data["finger"]:
            device.data["finger"] = {"point": point, "since": self.now}

    def rest(self, device: Device) -> None:
        """Log a finger that is left on the glass."""
        if (finger := device.data["finger"]) and not finger.get("logged"):
            finger["logged"] = True
            display = Display(device)
            point = display.logical(finger["point"])
            self._log(device, "down", _name(display.root().under(point)), x=point[0], y=point[1])

    def up(self, device: Device, point: Point) -> None:
        finger, device.data["finger"] = device.data["finger"], None
        if not finger:
            return
        display = Display(device)
        start, end = display.logical(finger["point"]), display.logical(point)
        touched = display.root().under(start)
        place = {"x": start[0], "y": start[1]}
        if math.dist(start, end) > SLOP:
            gestures = ["swipe"]
            place |= {"end_x": end[0], "end_y": end[1]}
        elif self.now - finger["since"] >= LONG_PRESS_SECONDS:
            gestures = ["long_press", "tap"]
        else:
            gestures = ["double_tap", "tap"] if self._is_second_tap(device, start) else ["tap"]
        self._log(device, gestures[0].removeprefix("double_"), _name(touched), **place)

        if start[1] >= display.size[1] - HOME_EDGE and start[1] - end[1] > 100:
            device.data["front"] = None
        elif display.listening and not self._is_too_brief(touched, finger["since"]):
            # A slider's knob follows even the smallest movement.
            if start != end and touched and touched[0].type == "Slider" and not touched[0].kind:
                gestures = ["swipe"]
            for node in touched:
                if handler := next(filter(None, map(node.on.get, gestures)), None):
                    if node.enabled:
                        display.app.react(lambda: handler(start, end))
                    break
                if node.type == "Button" and gestures != ["swipe"]:
                    break

    def stroke(self, device: Device, start: Point, end: Point, seconds: float) -> None:
        self.down(device, start)
        self.now += seconds
        self.up(device, end)

    def keys(self, device: Device, strokes: Sequence[tuple[int, list[int]]]) -> None:
        display = Display(device)
        app = display.app
        held = [code for code in device.data.get("held_keys", ()) if code in keyboard.MODIFIERS]
        for code, own in strokes:
            modifiers = [*own, *(code for code in held if code not in own)]
            self._log(device, "key", app.state["focus"], key=code, modifiers=modifiers)
            if display.listening and app.bundle_id in device.data["launches"]:
                app.react(lambda: keyboard.press(app, code, modifiers))  # noqa: B023

    def key_down(self, device: Device, code: int) -> None:
        """The key stays down until it is lifted, whoever pressed it."""
        if code not in keyboard.MODIFIERS:
            self.keys(device, [(code, [])])
        self.key_up(device, code)
        device.data["held_keys"].append(code)

    def key_up(self, device: Device, code: int) -> None:
        device.data["held_keys"] = [key for key in device.data.get("held_keys", ()) if key != code]

    def pinch(self, device: Device, before: Sequence[Point], after: Sequence[Point]) -> None:
        """Two fingers, which must both come down on what takes the pinch."""
        display = Display(device)
        root = display.root()
        first, second = map(display.logical, before)
        spans = [(math.dist(*fingers), 0.0) for fingers in (before, after)]
        touched = [node for node in root.under(first) if node in root.under(second)]
        centre = {"x": (first[0] + second[0]) / 2, "y": (first[1] + second[1]) / 2}
        scale = round(spans[1][0] / spans[0][0], 4) if spans[0][0] else 1
        self._log(device, "pinch", _name(touched), scale=scale, **centre)
        handler = next((node.on["pinch"] for node in touched if "pinch" in node.on), None)
        if handler and display.listening and spans[0][0]:
            display.app.react(lambda: handler(*spans))

    def shake(self, device: Device) -> None:
        self._log(device, "shake", None)
        if (display := Display(device)).listening:
            display.app.react(display.app.shaken)

    def button(self, device: Device, name: str) -> None:
        self._log(device, "button", None, button=name)
        if name == "home":
            device.data["front"] = None
        elif name == "eject":
            was_hidden = device.data.get("keyboard") == "hardware"
            device.data["keyboard"] = "listed" if was_hidden else "hardware"

    def _is_too_brief(self, touched: list[Node], since: float) -> bool:
        on_switch = bool(touched) and touched[0].subrole == "AXSwitch"
        return on_switch and self.path != "wda" and self.now - since < SWITCH_HOLD_SECONDS

    def _is_second_tap(self, device: Device, point: Point) -> bool:
        last = device.data["last_tap"]
        second = bool(
            last
            and last["source"] == self._source
            and self.now - last["at"] <= DOUBLE_TAP_SECONDS
            and math.dist(last["point"], point) <= 3 * SLOP
        )
        this = {"source": self._source, "at": self.now, "point": point}
        device.data["last_tap"] = None if second else this
        return second

    def _log(self, device: Device, kind: str, element: str | None, **details: object) -> None:
        entry = {"udid": device.udid, "kind": kind, "path": self.path, "time": time.time()}
        files.append(f"{device.host.folder}/inputs.jsonl", {**entry, "element": element, **details})


def _name(touched: list[Node]) -> str | None:
    return next((node.name for node in touched if node.name and node.type != "Application"), None)
