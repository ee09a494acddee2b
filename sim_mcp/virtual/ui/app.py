"""The base of every modelled app. Its process only stands for its life; its state is data."""

from __future__ import annotations

import time

from .. import files, plugins, processes, quick_json
from . import moves
from .page import Page

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import ClassVar, NoReturn

    from ..device import Device
    from ..files import Json
    from .node import Handler, Node


class Crash(Exception):
    pass


class App:
    """A subclass fills in a page for each of its screens, in a method `screen_<name>`.

    An installed bundle that no module models gets this class, and one screen with its name.
    """

    info: ClassVar[Json] = {}
    first_screen = "main"
    # Whether its content lies between its bars, and does not span the screen under them.
    inset = False

    def __init__(self, device: Device, bundle_id: str, launch: Json) -> None:
        self.device = device
        self.bundle_id = bundle_id
        self.launch = launch
        self.state: Json = launch["state"]

    @property
    def name(self) -> str:
        return display_name(self.device.data["apps"][self.bundle_id])

    def command(self, pid_file: str) -> list[str]:
        """The app's process. It must end by itself once the pid file is gone."""
        return processes.idle_command(pid_file)

    def start(self) -> None:
        self.state |= {"fields": {}, "switches": {}, "alert": None, "urls": []}
        self.show(self.first_screen)

    def launched(self) -> None:
        """Its process has started, so what it logs has a pid."""

    def open_url(self, url: str) -> None:
        self.state["urls"].append(url)

    def submit(self) -> None:
        """Return was pressed in a field."""
        self.focus(None)

    def set_text(self, field: str, text: str) -> None:
        """A field was edited."""
        self.state["fields"][field] = text

    def shaken(self) -> None:
        """The device was shaken."""

    def answer(self, title: str, button: str) -> None:
        """A button of an alert was tapped."""
        self.state |= {"alert": None, "answer": button}

    def screen_main(self, page: Page) -> None:
        page.title(self.name)

    # For handlers

    def argument(self, name: str) -> str | None:
        """The launch argument that follows `name`."""
        args: list[str] = self.launch["args"]
        return args[args.index(name) + 1] if name in args[:-1] else None

    def show(self, screen: str) -> None:
        """Replace the whole stack of screens."""
        self.state |= {"screen": screen, "behind": [], "scroll": 0}
        self.focus(None)

    def push(self, screen: str) -> None:
        behind = [*self.state["behind"], [self.state["screen"], self.state["scroll"]]]
        self.show(screen)
        self.state["behind"] = behind

    def pusher(self, screen: str) -> Handler:
        return lambda *_: self.push(screen)

    def pop(self) -> None:
        self.state["screen"], self.state["scroll"] = self.state["behind"].pop()
        self.focus(None)

    def focus(self, field: str | None) -> None:
        self.state |= {"focus": field, "selected": False}

    def alert(self, title: str, message: str, *buttons: str) -> None:
        self.state["alert"] = {"title": title, "message": message, "buttons": [*buttons]}
        self.focus(None)

    def log(self, message: str, level: str = "default") -> None:
        """`level` is debug, info, default, error or fault."""
        info = self.device.data["apps"][self.bundle_id]
        name = info["CFBundleExecutable"]
        path = f"{info.get('Path', f'/Applications/{name}.app')}/{name}"
        source = {"time": time.time(), "pid": self.launch.get("pid", 0), "path": path}
        files.append(f"{self.device.folder}/log.jsonl", source | {"level": level, "text": message})

    def print(self, text: str, stream: str = "stdout") -> None:
        """On stdout it stays in the app's buffer, unless the launch turned that off."""
        file = self.launch.get("output", {}).get(stream)
        if file and (stream == "stderr" or self.launch["env"].get("NSUnbufferedIO") == "YES"):
            appends = "at_offset" not in self.device.data.get("output", ())
            with open(file["path"], "ab" if appends else "r+b") as opened:  # noqa: PTH123
                opened.seek(file["offset"])
                file["offset"] += opened.write(f"{text}\n".encode())

    def crash(self, reason: str) -> NoReturn:
        raise Crash(reason)

    # For the device

    def react(self, handler: Callable[[], object]) -> None:
        """Run a handler, then start the transition or the crash that it caused."""
        before = quick_json.loads(quick_json.dumps(self.state))
        try:
            handler()
        except Crash as crash:
            from .. import crash_reports

            self.log(f"(libswiftCore.dylib) {crash}")
            crash_reports.write(self.device, self.bundle_id, self.launch["pid"])
            self.device.terminate(self.bundle_id)
            return
        seconds = self.device.data.get("transition")
        if seconds and any(before[key] != self.state[key] for key in ("screen", "alert")):
            slides = self.device.data.get("transition_style") == "slide"
            slides = slides and before["screen"] != self.state["screen"]
            leaving = {"state": before, "until": time.time() + seconds}
            self.launch["leaving"] = leaving | {"slides_for": seconds if slides else 0}

    @property
    def in_transition(self) -> bool:
        return bool(self.launch["leaving"]) and time.time() < self.launch["leaving"]["until"]

    def view(self, width: float, height: float) -> list[Node]:
        if not self.in_transition:
            return self._page(width, height)
        leaving = self.launch["leaving"]
        earlier = self.launch | {"state": leaving["state"], "leaving": None}
        old = type(self)(self.device, self.bundle_id, earlier).view(width, height)
        if not leaving["slides_for"]:
            return old
        # The page in front crosses the screen, and the one behind it moves less far.
        left = max(leaving["until"] - time.time(), 0) / leaving["slides_for"]
        goes_back = len(self.state["behind"]) < len(leaving["state"]["behind"])
        new = self._page(width, height)
        back, front, uncovered = (new, old, 1 - left) if goes_back else (old, new, left)
        moves.shift(back, -0.3 * width * (1 - uncovered))
        moves.shift(front, width * uncovered)
        return [*back, *front]

    def _page(self, width: float, height: float) -> list[Node]:
        page = Page(self, width, height)
        self.fill(page)
        return page.finish()

    def fill(self, page: Page) -> None:
        getattr(self, f"screen_{self.state['screen']}")(page)


def app_class(info: Json) -> type[App]:
    module = plugins.find("apps", info.get("CFBundleExecutable", "").lower())
    found: type[App] = module.APP if module else App
    return found


def display_name(info: Json) -> str:
    return str(info.get("CFBundleDisplayName") or info.get("CFBundleName") or "App")
