"""One AXe process's connection to a device: reading its tree and sending it events."""

from __future__ import annotations

import time

from ..errors import NoSuchDevice
from ..ui.display import NO_TRANSLATION, Display
from ..ui.hand import Hand
from ..ui.node import Node
from ._arguments import Failure

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from ..device import Device
    from ..host import Host
    from ..ui.node import Point
    from ._arguments import Arguments

# Seconds on an M3, from reported totals: 0.9 to describe, 0.95 to 1.0 to tap, and in a process
# that is already running, 0.68 and 0.032.
START_UP, TREE_READ, SEND, PAUSE_AFTER_SEND = 0.22, 0.68, 0.032, 0.025
# As reported for the companion, whose hit test asks the app the same question.
POINT_READ = 0.018


class Session:
    def __init__(self, host: Host, udid: str) -> None:
        self.host = host
        self.udid = udid
        self.hand = Hand("cli")
        # A batch sets these for its steps.
        self.in_batch = False
        self.wait_timeout = 0.0
        self.poll_interval = 0.25
        self.tap_style = "automatic"
        self._seen: tuple[Display, Node] | None = None

    def device(self) -> Device:
        try:
            device = self.host.device(self.udid)
        except NoSuchDevice:
            advice = "Run `axe list-simulators` to see available simulators."
            raise Failure(f"No simulator with UDID {self.udid} was found. {advice}") from None
        return self._ready(device)

    def _ready(self, device: Device) -> Device:
        if device.state == "Booting":
            advice = "Wait for it to finish booting and try again."
            raise Failure(f"Simulator {self.udid} is not ready for input. {advice}")
        if device.state != "Booted":
            raise Failure(f"Simulator {self.udid} is not booted. Current state: {device.state}.")
        return device

    def look(self) -> tuple[Display, Node]:
        """The screen and its tree. They are read once and then remembered, until `forget`."""
        self._seen = self._seen or self.read()
        return self._seen

    def read(self, seconds: float = TREE_READ) -> tuple[Display, Node]:
        self.spend(seconds)
        with self.device() as device:
            display = Display(device)
            trouble = display.trouble("flat")
            if trouble == "no_translation" or display.app.launch["frozen"]:
                raise Failure(NO_TRANSLATION)
            if trouble:
                display.recording = None
            return display, Node("Application", (0, 0, 0, 0)) if trouble else display.root()

    def forget(self) -> None:
        self._seen = None

    def physical(self, *points: Point, remembered: bool = False) -> list[Point]:
        """Even this reads the whole tree anew, for the size of the screen.

        A 0 x 0 root does no harm in portrait. Otherwise it puts the points off the glass.
        """
        display, root = self.look() if remembered else self.read()
        left, top = (0, 0) if root.frame[2] else display.physical((0, 0))
        return [(x - left, y - top) for x, y in map(display.physical, points)]

    def send(self, event: Callable[[Device], None]) -> None:
        self.spend(SEND)
        with self.device() as device:
            event(self._ready(device))
        self.spend(PAUSE_AFTER_SEND)

    def stroke(self, start: Point, end: Point, seconds: float, args: Arguments) -> None:
        """Move a finger between physical points, with the delays that the command asks for."""
        before, after = delays(args)
        self.sleep(before)
        if self.host.settings["latency"]:
            # If the process is killed meanwhile, nothing lifts it.
            with self.device() as device:
                self.hand.down(device, start)
        self.host.spend(seconds)
        self.send(lambda device: self.hand.stroke(device, start, end, seconds))
        self.sleep(after)

    def keys(self, strokes: list[tuple[int, list[int]]]) -> None:
        self.send(lambda device: self.hand.keys(device, strokes))

    def spend(self, seconds: float) -> None:
        """Time that the device sees pass, but that is really taken only if latency is modelled."""
        self.hand.now += seconds
        self.host.spend(seconds)

    def sleep(self, seconds: float) -> None:
        self.hand.now += seconds
        time.sleep(seconds)


def delays(args: Arguments) -> tuple[float, float]:
    return args.number("--pre-delay", high=10), args.number("--post-delay", high=10)
