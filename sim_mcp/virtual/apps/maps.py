"""A little of Apple's Maps app: it asks for the location when it first opens, and it rotates."""

from __future__ import annotations

from ..ui.app import App
from ..ui.node import ignore

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..ui.page import Page


class Maps(App):
    info = {  # noqa: RUF012
        "CFBundleIdentifier": "com.apple.Maps",
        "CFBundleExecutable": "Maps",
        "CFBundleDisplayName": "Maps",
        "ApplicationType": "System",
    }

    def start(self) -> None:
        super().start()
        permissions = self.device.data.setdefault("permissions", {}).setdefault(self.bundle_id, {})
        if permissions.get("location", "reset") == "reset":
            permissions["location"] = "revoke"
            self.alert("Allow “Maps” to use your location?", "", "Allow Once", "Don’t Allow")

    def screen_main(self, page: Page) -> None:
        page.title("Maps")
        page.button("Tracking", "TrackingButton", tap=ignore)


APP = Maps
