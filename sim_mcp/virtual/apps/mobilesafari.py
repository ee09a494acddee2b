"""A little of Safari: it takes the web links that no app does, and shows their address."""

from __future__ import annotations

from ..ui.app import App

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..ui.page import Page


class Safari(App):
    info = {  # noqa: RUF012
        "CFBundleIdentifier": "com.apple.mobilesafari",
        "CFBundleExecutable": "MobileSafari",
        "CFBundleDisplayName": "Safari",
        "CFBundleURLTypes": [{"CFBundleURLSchemes": ["http", "https"]}],
        "ApplicationType": "System",
    }

    def screen_main(self, page: Page) -> None:
        from ..simctl.openurl import host_of

        page.title(host_of(self.state["urls"][-1]) if self.state["urls"] else "Start Page")


APP = Safari
