"""The home screen, which shows when no app is in front."""

from __future__ import annotations

from .app import App, display_name
from .node import Node

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..device import Device
    from ..files import Json

SPRINGBOARD_PID = 85317


class Home(App):
    def __init__(self, device: Device) -> None:
        launch: Json = {"pid": SPRINGBOARD_PID, "frozen": False, "leaving": None, "state": {}}
        super().__init__(device, "com.apple.springboard", launch)
        self.start()

    @property
    def name(self) -> str:
        return " "

    def view(self, width: float, height: float) -> list[Node]:
        icons = [self._icon(*place, width) for place in enumerate(self.device.data["apps"])]
        return [Node("Group", (0, 0, width, height), listed=False, style="wallpaper"), *icons]

    def _icon(self, index: int, bundle_id: str, width: float) -> Node:
        name = display_name(self.device.data["apps"][bundle_id])
        row, column = divmod(index, 4)
        frame = (85 / 3 + column * (width - 374 / 3) / 3, 88 + row * 301 / 3, 68, 272 / 3)
        icon = Node("Button", frame, name, id=name, value="", style="icon")
        icon.on["tap"] = lambda *_: self.device.launch(bundle_id, [], {})
        return icon
