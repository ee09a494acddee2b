"""The desktop's state, which is one file, and the apps that it describes."""

from __future__ import annotations

import json
import os
import threading
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from .. import files
from . import events
from .base import MacApp
from .library import Library
from .notes import Notes
from .sample import SampleApp
from .simulator import SimulatorApp
from .widgets import Widget

Json = dict[str, Any]

_MODELS: dict[str, type[MacApp]] = {
    "com.example.Sample": SampleApp,
    "com.example.Notes": Notes,
    "com.example.Library": Library,
    "com.apple.iphonesimulator": SimulatorApp,
}
_latest = threading.local()


def _new() -> Json:
    return {
        "apps": {},
        "last_pid": 70_000,
        "front": None,
        "granted": ["Accessibility", "Screen Recording"],
        "declines": False,
        "hides_clipboard": False,
        "overlay": None,
        "transition": 0,
        "pasteboard": {"items": [], "changes": 0},
        "named_pasteboards": {},
        "prompts": [],
        "source": "com.apple.keylayout.ABC",
        "queue": [],
        "held": [],
        "mouse": None,
        "delivered": [],
        "notifications": [],
    }


class Desktop:
    def __init__(self, folder: str, text: str) -> None:
        self.folder = folder
        self.text = text
        self.data: Json = json.loads(text) if text else _new()
        self._trees: dict[int, dict[str, Widget]] = {}
        self.is_moving = any(
            app["leaving"] or (app["state"].get("built_at") or 0) > time.time()
            for app in self.data["apps"].values()
        )

    def app(self, pid: int | None) -> MacApp | None:
        launch = self.data["apps"].get(str(pid))
        return _MODELS.get(launch["bundle_id"], MacApp)(self, launch) if launch else None

    def running(self) -> list[MacApp]:
        """Front to back."""
        found = [app for pid in self.data["apps"] if (app := self.app(pid))]
        return sorted(found, key=lambda app: -app.launch["raised"])

    def showing(self) -> Iterator[tuple[int, MacApp, Widget]]:
        """The windows on screen, front to back, each after its number and its app."""
        for app in self.running():
            for window in app.windows():
                if not window.attributes["AXMinimized"]:
                    yield zlib.crc32(f"{app.pid} {window.key}".encode()), app, window

    def launch(self, bundle_id: str, args: list[str]) -> int:
        pid = self.data["last_pid"] = self.data["last_pid"] + 1
        self.data["apps"][str(pid)] = {
            "pid": pid,
            "bundle_id": bundle_id,
            "raised": 0,
            "hang": None,
        }
        self.reset(pid, args)
        return int(pid)

    def reset(self, pid: int, args: list[str]) -> None:
        fresh: Json = {"args": args, "state": {}, "leaving": None, "menu": None}
        self.data["apps"][str(pid)] |= fresh
        app = self.app(pid)
        assert app
        app.start()

    def quit(self, pid: int) -> None:
        del self.data["apps"][str(pid)]

    def activate(self, pid: int) -> None:
        for launch in self.data["apps"].values():
            if launch["pid"] != pid:
                launch["menu"] = None
        self.data["front"] = pid
        self.data["apps"][str(pid)]["raised"] = time.time()

    def widgets(self, pid: int) -> dict[str, Widget]:
        """An app's elements by key, as they were when first asked for."""
        if pid not in self._trees:
            app = self.app(pid)
            self._trees[pid] = app.tree().index() if app else {}
        return self._trees[pid]

    def notify(self, pid: int, name: str, key: str) -> None:
        self.data["notifications"].append([pid, name, key])

    @property
    def clipboard(self) -> str:
        items = self.data["pasteboard"]["items"]
        return bytes.fromhex(items[0].get("public.utf8-plain-text", "")).decode() if items else ""

    def copy(self, items: list[dict[str, bytes]]) -> None:
        board = self.data["pasteboard"]
        board["items"] = [{kind: data.hex() for kind, data in item.items()} for item in items]
        board["changes"] += 1


def own_folder() -> str:
    """That of the Mac which this process is on."""
    return os.environ["HOME"].rpartition("/")[0]


def look(folder: str | None = None) -> Desktop:
    """As it is now. Events that have arrived meanwhile have had their effect."""
    folder = folder or own_folder()
    text, last = _stored(folder), getattr(_latest, "desktop", None)
    is_same = last and (last.folder, last.text) == (folder, text) and not last.is_moving
    desktop: Desktop = last if last and is_same else Desktop(folder, text)
    if events.are_due(desktop):
        with change(folder):
            pass
        desktop = Desktop(folder, _stored(folder))
    _latest.desktop = desktop
    return desktop


@contextmanager
def change(folder: str | None = None) -> Iterator[Desktop]:
    folder = folder or own_folder()
    with files.Lock(folder):
        desktop = Desktop(folder, _stored(folder))
        events.deliver(desktop)
        yield desktop
        files.write(f"{folder}/desktop.json", desktop.data)


def _stored(folder: str) -> str:
    path = f"{folder}/desktop.json"
    return files.read_text(path) if files.exists(path) else ""
