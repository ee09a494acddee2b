"""What a device shows, and how that lies on its glass.

Physical points are those of the device held upright. Logical points are those of the screen as it
is shown, which is what trees hold.
"""

from __future__ import annotations

from .. import files, quick_json
from . import recording
from .app import app_class
from .home import SPRINGBOARD_PID, Home
from .node import Node

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..device import Device
    from .app import App
    from .node import Point

# In order of quarter turns that take the shown picture to the framebuffer, anticlockwise.
ORIENTATIONS = ("portrait", "landscape_left", "portrait_upside_down", "landscape_right")
NO_TRANSLATION = (
    "No translation object returned for simulator. This means you have likely specified a point "
    "onscreen that is invalid or invisible due to a fullscreen dialog"
)


class Display:
    def __init__(self, device: Device) -> None:
        self.device = device
        self.turns = ORIENTATIONS.index(device.data["orientation"])
        self.size: Point = (device.kind.width, device.kind.height)
        if self.turns % 2:
            self.size = self.size[::-1]
        path = f"{device.folder}/tree.json"
        self.recording = files.read_text(path) if files.exists(path) else None
        self.app = self._front_app()

    def _front_app(self) -> App:
        front = self.device.data["front"]
        if launch := self.device.running().get(front):
            return app_class(self.device.data["apps"][front])(self.device, front, launch)
        return Home(self.device)

    @property
    def listening(self) -> bool:
        return not (self.recording or self.app.launch["frozen"] or self.app.in_transition)

    @property
    def pid(self) -> int:
        """The process whose tree a read finds."""
        alert = self.app.state["alert"]
        return SPRINGBOARD_PID if alert and alert.get("system") else int(self.app.launch["pid"])

    def trouble(self, tree: str, *, counts: bool = True) -> str | None:
        """How this read of the flat or the typed tree goes wrong: empty, or no_translation."""
        data = self.device.data
        if data.get("unready_reads") and counts:
            data["unready_reads"] -= 1
            return str(data["unready_how"])
        how: str = data.get("wedged", {}).get(tree, "unaffected")
        return None if how == "unaffected" else how

    def root(self) -> Node:
        if self.recording:
            return recording.root(quick_json.loads(self.recording), self.size)
        children = self.app.view(*self.size)
        return Node("Application", (0, 0, *self.size), self.app.name, children=children)

    def physical(self, point: Point) -> Point:
        (x, y), width, height = point, self.device.kind.width, self.device.kind.height
        return [(x, y), (y, height - x), (width - x, height - y), (width - y, x)][self.turns]

    def logical(self, point: Point) -> Point:
        (x, y), width, height = point, self.device.kind.width, self.device.kind.height
        return [(x, y), (height - y, x), (width - x, height - y), (y, width - x)][self.turns]
