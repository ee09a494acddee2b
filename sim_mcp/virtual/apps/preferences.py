"""A little of Apple's Settings app."""

from __future__ import annotations

from ..ui.app import App

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..ui.page import Page


class Settings(App):
    info = {  # noqa: RUF012
        "CFBundleIdentifier": "com.apple.Preferences",
        "CFBundleExecutable": "Preferences",
        "CFBundleDisplayName": "Settings",
        "ApplicationType": "System",
    }

    def launched(self) -> None:
        self.log("[com.apple.Settings:App] Finished launching")

    def screen_main(self, page: Page) -> None:
        page.title("Settings")
        query = self.state["fields"].get("search", "").lower()
        for label in ("General", "Camera"):
            if query in (screen := label.lower()):
                page.row(label, f"com.apple.settings.{screen}", self.pusher(screen))
        y = page.bar_height - 44 if self.state["focus"] else page.height - 71
        if self.state["focus"]:
            page.bar.clear()
        # The real field has neither an id nor a label.
        frame = (33, y, page.width - 66, 38)
        page.field("search", "Search", "AXSearchField", frame, pinned=True).id = None

    def screen_general(self, page: Page) -> None:
        page.title("General")
        page.row("About", "About", self.pusher("about"))

    def screen_about(self, page: Page) -> None:
        page.title("About")
        page.text(f"Name, {self.device.name}")
        page.text(f"iOS Version, {self.device.runtime.version}")
        page.text(f"Model Name, {self.device.kind.name}")

    def screen_camera(self, page: Page) -> None:
        page.title("Camera")
        page.switch("Grid", "CameraGridSwitch")


APP = Settings
