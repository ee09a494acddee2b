"""Watching a leased phone's apps for their exits, and stopping them when it changes hands.

Only devicectl can tell that a process has gone, and each question starts a program. So it is not
asked about the app whose screen has just been read.
"""

import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any, Self

import trio

from sim_mcp.base.errors import Failure
from sim_mcp.core import undo_log
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.feature import LeaseState
from sim_mcp.core.lease import news
from sim_mcp.core.lease.context import LeaseContext
from sim_mcp.core.lease.live import LiveLease
from sim_mcp.core.lease.observers import AppObserver
from sim_mcp.core.model.records import Lease
from sim_mcp.kinds.phone.lifecycle import phone_state_of
from sim_mcp.kinds.phone.model import is_runner
from sim_mcp.screen.state import ScreenState, latest_screen

ASK_SECONDS = 5
"""How long a reply waits for the phone's answer."""
BACKGROUND_SECONDS = 5.0
"""How often devicectl is asked about apps that are out of sight."""

_PIDS = undo_log.HelperRecord("phone apps", dict[str, int])
_NOTE = (
    "It crashed, quit or was ended by iOS. A crash report would be in Xcode > Window > Devices > "
    "Open Recent Logs."
)


class PhoneWatch(LeaseState, AppObserver):
    """The apps that a lease has launched or seen in front. Their pids are in the undo log."""

    def __init__(self) -> None:
        self._has_acted = False
        self._title: str | None = None
        """That of the last screen whose app is known."""
        self._in_front: str | None = None
        self._asked_at = -math.inf
        self._asking = trio.Lock()
        """Held while an app is ended on purpose too, so that nobody sees that half done."""
        self._untold: list[dict[str, Any]] = []

    def start(self, lease: LeaseContext) -> None:
        self._lease, self._daemon, self._udid = lease, lease.daemon, lease.udid
        self._phone = phone_state_of(lease.daemon, lease.udid)
        lease.observers.add("phone apps", self)

    @property
    def _pids(self) -> dict[str, int]:
        return _PIDS.read(self._daemon, self._udid) or {}

    def add(self, bundle_id: str, pid: int) -> None:
        if (former := self._pids.get(bundle_id, pid)) != pid:
            self._exited(bundle_id, former)
        _PIDS.note(self._daemon, self._udid, self._pids | {bundle_id: pid})

    def forget(self, bundle_id: str | None) -> None:
        others = {app: pid for app, pid in self._pids.items() if app != bundle_id}
        _PIDS.note(self._daemon, self._udid, others or None)

    async def used(self, bundle_id: str) -> None:
        """Write down that the app may now hold this session's input."""
        launched = self._daemon.ledger.undo_log(self._udid).launched
        if launched.get(bundle_id) != (session_id := self._lease.record.ticket.session_id):
            launched = launched | {bundle_id: session_id}
            await undo_log.record(self._daemon, self._udid, launched=launched)

    @asynccontextmanager
    async def changing_apps(self) -> AsyncIterator[Self]:
        """Around what starts or ends an app. One that is dead already died of something else."""
        async with self._asking:
            with suppress(Failure), trio.move_on_after(ASK_SECONDS):
                await self._ask_what_runs()
            self._tell_as_news()
            self._has_acted, self._title, self._in_front = True, None, None
            self._asked_at = -math.inf
            yield self

    async def check_input(self, pid: int | None) -> None:
        was_in_front, self._has_acted = self._in_front, True
        await self._look(ask_about_all=False)
        # A tap that was meant for the app would land on the owner's home screen.
        if any(each["app"] == was_in_front for each in self._untold):
            message = f"{was_in_front} has ended, so the input was not sent. Look at the screen."
            raise Failure("app_exited", message, outcome="refused")

    async def report(self) -> dict[str, Any]:
        await self._look(ask_about_all=True)
        fields = {"app_exited": self._untold.pop()} if self._untold else {}
        self._tell_as_news()
        return fields

    async def _look(self, *, ask_about_all: bool) -> None:
        # No action fails for a phone that does not say.
        with suppress(Failure), trio.move_on_after(ASK_SECONDS):
            async with self._asking:
                screen = latest_screen(self._lease.live)
                if has_turned := screen and screen.root.label != self._title:
                    await self._find_front_app(screen.root.label)
                is_current = screen and not ScreenState.of(self._lease).is_disturbed
                unseen = self._pids.keys() - {self._in_front if is_current else None}
                is_due = trio.current_time() >= self._asked_at + BACKGROUND_SECONDS
                if unseen and (has_turned or (ask_about_all and is_due)):
                    await self._ask_what_runs()
        if self._has_acted and self._in_front:
            await self.used(self._in_front)

    async def _find_front_app(self, title: str) -> None:
        self._in_front = None
        with suppress(Failure):
            # The home screen has no name.
            app = await self._phone.front_app() if title.strip() else None
            self._title = title
            if app and app.pid and (app.bundle_id in self._pids or _is_third_party(app.bundle_id)):
                self._in_front = app.bundle_id
                self.add(app.bundle_id, app.pid)

    async def _ask_what_runs(self) -> None:
        self._asked_at = trio.current_time()
        if self._pids and (running := await self._phone.link.devicectl.running()):
            for bundle_id, pid in self._pids.items():
                if pid not in running:
                    self._exited(bundle_id, pid)

    def _exited(self, bundle_id: str, pid: int) -> None:
        self.forget(bundle_id)
        self._untold.append({"app": bundle_id, "pid": pid, "note": _NOTE})

    def _tell_as_news(self) -> None:
        while self._untold:
            news.tell(self._daemon, self._lease.live, {"app_exited": self._untold.pop(0)})


def _is_third_party(bundle_id: str) -> bool:
    return not (bundle_id.startswith("com.apple.") or is_runner(bundle_id))


async def start(lease: LeaseContext) -> None:
    PhoneWatch.of(lease).start(lease)


def recap(daemon: Daemon, live: LiveLease) -> dict[str, Any]:
    """The apps that were running when the phone was last asked."""
    pids = _PIDS.read(daemon, live.record.udid) or {}
    return {"apps": [{"bundle_id": app, "pid": pid} for app, pid in pids.items()]} if pids else {}


async def stop_others(daemon: Daemon, lease: Lease) -> list[str]:
    """Stop the development builds that other sessions used. The owner's apps are never quit."""
    launched = daemon.ledger.undo_log(lease.udid).launched
    own = {app: session for app, session in launched.items() if session == lease.ticket.session_id}
    if own == launched or not daemon.settings.device_writes:
        return []
    devicectl = phone_state_of(daemon, lease.udid).link.devicectl
    try:
        apps, pids = await devicectl.apps(), await devicectl.pids()
        for app in apps:
            is_others = app.bundle_id in launched and app.bundle_id not in own
            if is_others and app.by_developer and app.folder in pids:
                await devicectl.terminate(pids[app.folder], kill=True)
    except Failure as failure:
        return [f"An earlier lease's apps may still be running. {failure}"]
    undo_log.note(daemon, lease.udid, launched=own)
    return []
