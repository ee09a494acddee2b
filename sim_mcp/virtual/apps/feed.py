"""An app that shows what its server says. It makes real HTTPS requests, to `origin.Origin` only.

`-pinned YES` makes it trust no certificate but the origin's, and `-load YES` load as it starts.
`feed://` opens it. It keeps answers in a URLCache for as long as their headers allow.
"""

from __future__ import annotations

import json
import sys

from .. import files
from ..ui.app import App

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..ui.node import Handler, Point
    from ..ui.page import Page

BUNDLE_ID = "com.example.Feed"


class Feed(App):
    info = {  # noqa: RUF012
        "CFBundleIdentifier": BUNDLE_ID,
        "CFBundleExecutable": "Feed",
        "CFBundleDisplayName": "Feed",
        "CFBundleURLTypes": [{"CFBundleURLSchemes": ["feed"]}],
    }
    loads_libraries_itself = True

    @property
    def _orders(self) -> str:
        return f"{self.device.folder}/data/feed-orders.jsonl"

    @property
    def _shown(self) -> str:
        return f"{self.device.folder}/data/feed-shown.json"

    def start(self) -> None:
        super().start()
        files.write_text(self._orders, "")
        if self.argument("-load") == "YES":
            files.append(self._orders, {"stack": "URLSession"})
        files.write(self._shown, {"headline": "Nothing loaded", "loads": 0})

    def command(self, pid_file: str) -> list[str]:
        data = f"{self.device.folder}/data/Containers/Data/Application/{BUNDLE_ID}"
        plan = {
            "mac": self.device.host.folder,
            "udid": self.device.udid,
            "pid_file": pid_file,
            "orders": self._orders,
            "shown": self._shown,
            "env": self.launch["env"],
            "cache": f"{data}/Library/Caches/{BUNDLE_ID}/Cache.db",
            "pinned": self.argument("-pinned") == "YES",
        }
        root = __file__.rsplit("/", 4)[0]
        code = (
            f"import sys; sys.path.append({root!r}); from {__package__}._feed import main; main()"
        )
        python = [sys.executable, "-I", "-S", "-Xutf8", "-c", code]
        return [*python, json.dumps(plan | {"python": python})]

    def screen_main(self, page: Page) -> None:
        shown = files.read(self._shown)
        page.title("Feed")
        page.text(shown["headline"], "headline")
        page.text(f"Loads: {shown['loads']}", "loads")
        page.button("Refresh", "refresh", tap=self._loader("URLSession"))
        page.button("Load in a web view", "web-view", tap=self._loader("WebKit"))

    def _loader(self, stack: str) -> Handler:
        def load(*_: Point) -> None:
            files.append(self._orders, {"stack": stack})

        return load


APP = Feed
