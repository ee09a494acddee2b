"""The harnessed apps that the daemon knows. A udid says enough to find one after a restart."""

import hashlib
import time
from dataclasses import dataclass, field
from functools import cached_property

import trio

from sim_mcp.base.errors import Code, Failure
from sim_mcp.core.daemon import Daemon
from sim_mcp.kinds.harness import wire
from sim_mcp.kinds.harness.http import HttpLink, new_client
from sim_mcp.kinds.harness.keys import Keys, harness_keys
from sim_mcp.kinds.harness.page import Page

MAX_PAGES = 64


@dataclass(eq=False)
class App:
    udid: str
    name: str
    link: HttpLink | Page
    asked_at: float = 0
    came_at: float = field(default_factory=time.time)
    title: str = ""
    """What a page was called when it dialled, to tell namesakes apart."""


class Apps:
    def __init__(self, daemon: Daemon) -> None:
        self._daemon = daemon
        self._client = new_client()
        self.by_udid: dict[str, App] = {}

    @cached_property
    def keys(self) -> Keys:
        return harness_keys(self._daemon.home)

    def pages(self, name: str | None = None) -> list[App]:
        """The web views that are there now."""
        there = (
            a for a in self.by_udid.values() if isinstance(a.link, Page) and not a.link.has_gone
        )
        return [app for app in there if name is None or app.name.casefold() == name.casefold()]

    def dialled(self, name: str, instance: str, title: str) -> Page:
        """Admit a page. Its `instance` lasts through reloads, and is hashed: udids are public."""
        udid = f"web-{hashlib.sha256(f'{name} {instance}'.encode()).hexdigest()[:12]}"
        if udid not in self.by_udid and len(self.pages()) >= MAX_PAGES:
            raise Failure(Code.BUSY, f"{MAX_PAGES} web views are connected. Close some.")
        app = self.by_udid.setdefault(udid, App(udid, name, Page()))
        app.title = title
        assert isinstance(app.link, Page)
        return app.link

    async def at(self, port: int) -> App:
        """The app on this port. Raises `Failure` unless a harness answers there."""
        link = self._link(port)
        await link.introduce()
        if link.about:
            udid, name = f"port-{port}-{link.about.instance}", link.about.name
        elif (udid := f"port-{port}") in self.by_udid:
            return self.by_udid[udid]
        else:
            windows = wire.decode(await link.get("windows"), wire.Windows).windows
            name = next((window.title for window in windows if window.title), f"App on {port}")
        return self.by_udid.setdefault(udid, App(udid, tidy(name), link))

    def recall(self, udid: str, name: str) -> None:
        """Expect an app that an earlier daemon had lent. The next survey shows if it is there."""
        how, port, *instance = udid.split("-")
        link = Page() if how == "web" else self._link(int(port))
        if isinstance(link, HttpLink) and instance:
            link.expect(wire.About(name, instance[0]))
        self.by_udid.setdefault(udid, App(udid, name, link))

    def _link(self, port: int) -> HttpLink:
        return HttpLink(self._client, port, self.keys)


async def has_gone(app: App, patience: float) -> bool:
    """An app that hangs is still there."""
    if isinstance(app.link, Page):
        return app.link.has_gone
    with trio.move_on_after(patience):
        try:
            await app.link.check()
        except Failure as failure:
            return failure.outcome == "refused"
    return False


def tidy(name: str) -> str:
    """An app's words for itself, fit for one line of a log or a terminal."""
    return "".join(c if c.isprintable() else " " for c in name[:200]).strip()
