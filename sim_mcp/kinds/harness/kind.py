"""Harnessed apps as a kind of target.

Nothing is searched for. An app is known because a request gave its port, because its web view
dialled in, or because it is a build that we launched. Such a build stays up when its lease ends,
so the next request finds it as it was. It is ended once it has lain idle, when a request needs
the same file in a newer build or with other arguments, and when the daemon stops.
"""

import time
from contextlib import suppress
from pathlib import Path

import trio

from sim_mcp.base.errors import Code, Failure, suggestion
from sim_mcp.core.actor import Helpers
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.lease.context import LeaseContext
from sim_mcp.core.model.records import Criteria, Identity, LeaseSpec, ListedTarget
from sim_mcp.kinds.harness import launching
from sim_mcp.kinds.harness.apps import App, Apps, has_gone
from sim_mcp.kinds.harness.http import port_of
from sim_mcp.kinds.harness.launched_app import LaunchedApp, LaunchSpec
from sim_mcp.kinds.harness.page import Page
from sim_mcp.kinds.harness.screen import HarnessScreen, WebViewScreen, WindowChoice
from sim_mcp.kinds.harness.wire import HARNESS_FAILED
from sim_mcp.screen.model.selectors import invalid
from sim_mcp.screen.provider import KindWithScreen

SWEEP_SECONDS = 2.0
LAUNCH_SECONDS = 20.0
DIAL_SECONDS = 3.0
"""How long a request waits for a web view that is still loading."""
IDLE_SECONDS = 600.0

_PROBE_SECONDS = 1.0
_POLL_SECONDS = 0.1
_GRANT_SECONDS = 30.0
"""A request that was admitted has reached the pool by then, or never will."""
_QUIT = "its app quit"


class Harnesses(KindWithScreen):
    name = "harness"
    departure = _QUIT

    def __init__(self, daemon: Daemon) -> None:
        super().__init__(daemon)
        self.apps = Apps(daemon)
        self._launched_apps: dict[LaunchSpec, LaunchedApp] = {}
        self._launching = trio.Lock()
        for device in daemon.state.devices.values():
            if device.identity.kind == "harness":
                self.apps.recall(device.udid, device.identity.name)

    @property
    def sweep_seconds(self) -> float:
        return SWEEP_SECONDS if self.apps.by_udid or self._launched_apps else super().sweep_seconds

    def screen(self, lease: LeaseContext) -> HarnessScreen:
        if not (app := self.apps.by_udid.get(lease.udid)):
            raise Failure(Code.UNREACHABLE, "The app has quit. Lease it anew.", outcome="refused")
        driver = WebViewScreen if isinstance(app.link, Page) else HarnessScreen
        return driver(app.link, WindowChoice.of(lease))

    async def admit(self, spec: LeaseSpec, inventory: Helpers) -> Criteria:
        if (spec.args or spec.env) and not spec.path:
            raise invalid("`args` and `env` are for a build that is launched by `path`.")
        if sum(map(bool, (spec.url, spec.path or spec.app_name, spec.wanted.udid))) != 1:
            raise invalid(
                "Pass one of `url` (a harness's port), `app_name` (a web view), `path` (a build "
                "to launch) or `udid`."
            )
        if spec.wanted.udid:
            return spec.wanted
        if spec.path:
            app = await self._launched(spec, Path(spec.path), inventory)
        elif spec.url:
            app = await self._listening(port_of(spec.url))
        else:
            app = await self._named(spec.app_name or "")
        app.asked_at = time.time()
        return Criteria(app.udid, kind="harness")

    async def survey(self, inventory: Helpers) -> tuple[ListedTarget, ...]:
        reasons: dict[str, str] = {}

        async def look_for(app: App) -> None:
            is_page = isinstance(app.link, Page)
            if await has_gone(app, _PROBE_SECONDS):
                self.apps.by_udid.pop(app.udid, None)
                reasons[app.udid] = "its app quit, or its page closed" if is_page else _QUIT
            elif not is_page and self._is_idle(app.udid, app.asked_at):
                self.apps.by_udid.pop(app.udid, None)

        async with trio.open_nursery() as nursery:
            for app in self.apps.by_udid.values():
                nursery.start_soon(look_for, app)
        for launched in list(self._launched_apps.values()):
            if launched.udid in reasons:
                # A port closes a moment before its process can be reaped.
                with trio.move_on_after(_PROBE_SECONDS):
                    await launched.exited()
            if launched.fate and launched.udid:
                reasons[launched.udid] = f"its app {launched.fate}"
            if (
                launched.fate
                or launched.udid in reasons
                or self._is_idle(launched.udid, launched.asked_at)
            ):
                await self._end(launched)
        # One survey has one reason for all that it misses.
        distinct = set(reasons.values())
        self.departure = distinct.pop() if len(distinct) == 1 else _QUIT
        return tuple(map(_listed, self.apps.by_udid.values()))

    async def _listening(self, port: int) -> App:
        try:
            return await self.apps.at(port)
        except Failure as failure:
            if failure.code not in (Code.UNREACHABLE, HARNESS_FAILED):
                raise
            raise Failure(
                "no_match",
                f"No harness answers on port {port}. Start the app's debug build, or pass its "
                "`path`. `sim-mcp harness` adds a harness to an app.",
            ) from failure

    async def _named(self, name: str) -> App:
        with trio.move_on_after(DIAL_SECONDS):
            while not self.apps.pages(name):
                await trio.sleep(_POLL_SECONDS)
        pages = self.apps.pages(name)
        # An app that was just restarted has a namesake, which is still awaited back from a reload.
        pages = [p for p in pages if isinstance(p.link, Page) and p.link.is_connected] or pages
        if len(pages) == 1:
            return pages[0]
        if pages:
            message = f"{len(pages)} web views have that name. Pass the `udid` of one instead."
            raise Failure("ambiguous", message, choices=[f"{p.udid} {p.title}" for p in pages])
        names = sorted({app.name for app in self.apps.pages()})
        raise Failure(
            "no_match",
            f"No web view of that name has dialled in.{suggestion(name, names)} Start the app "
            "with the script of `sim-mcp harness web`. If it runs, write that script again; its "
            "console says what else blocks the connection. Other harnesses take `url` or `path`.",
            choices=names or None,
        )

    async def _launched(self, spec: LeaseSpec, path: Path, inventory: Helpers) -> App:
        executable = await trio.to_thread.run_sync(launching.executable_of, path)
        edition = await trio.to_thread.run_sync(launching.edition, executable)
        launch = LaunchSpec(*edition, spec.args, frozenset(spec.env.items()))
        deadline = trio.current_time() + LAUNCH_SECONDS
        while not (
            launched := await self._launch_once(launch, executable, spec.app_name, inventory)
        ):
            if trio.current_time() >= deadline:
                raise Failure(
                    Code.BUSY,
                    "Another build with that `app_name` is starting, and their pages could not be "
                    "told apart. Repeat the call, or give this build's page a name of its own.",
                )
            await trio.sleep(_POLL_SECONDS)
        with trio.move_on_at(deadline):
            while not launched.fate:
                if app := await self._harness_of(launched):
                    launched.udid = app.udid
                    return app
                await trio.sleep(_POLL_SECONDS)
            await launched.exited()
        output = launched.output[-1500:].decode(errors="replace").strip() or None
        if launched.fate:
            message = (
                f"{path.name} {launched.fate} before its harness answered. Mend it, and retry."
            )
            raise Failure("launch_failed", message, output=output)
        raise Failure(
            Code.TIMEOUT,
            f"{path.name} runs, but no harness has answered. Repeat the call to wait on. It must "
            "be a debug build with a harness; for the web-view harness, pass `app_name` too.",
            output=output,
        )

    async def _launch_once(
        self, spec: LaunchSpec, executable: Path, page_name: str | None, inventory: Helpers
    ) -> LaunchedApp | None:
        # None while a namesake is starting, as a page does not say which process it is from.
        page_name = page_name and page_name.casefold()
        async with self._launching:
            launched = self._launched_apps.get(spec)
            if not launched or launched.fate:
                for other in list(self._launched_apps.values()):
                    is_rival = page_name and other.page_name == page_name and not other.udid
                    is_in_the_way = is_rival or other.spec.file == spec.file
                    if other is launched or (is_in_the_way and self._is_free(other)):
                        await self._end(other)
                    elif is_rival and not other.fate:
                        return None
                launched = self._launched_apps[spec] = LaunchedApp(
                    spec, executable, launching.free_port()
                )
                launched.launch(inventory, self.daemon, self.apps.keys.token)
            launched.asked_at, launched.page_name = time.time(), page_name or launched.page_name
            return launched

    async def _harness_of(self, launched: LaunchedApp) -> App | None:
        # Only a port that the build itself opened counts, whatever else may answer.
        if launched.udid:
            return self.apps.by_udid.get(launched.udid)
        if launched.page_name:
            taken = {other.udid for other in self._launched_apps.values()}
            new = (
                p for p in self.apps.pages(launched.page_name) if p.came_at >= launched.launched_at
            )
            if page := next((p for p in new if p.udid not in taken), None):
                return page
        if not launched.pid:
            return None
        ports = await trio.to_thread.run_sync(launching.listening_ports, launched.pid)
        for port in {launched.port} & ports or sorted(ports):
            with trio.move_on_after(3 * _PROBE_SECONDS), suppress(Failure):
                return await self.apps.at(port)
        return None

    async def _end(self, launched: LaunchedApp) -> None:
        if self._launched_apps.get(launched.spec) is launched:
            del self._launched_apps[launched.spec]
            self.apps.by_udid.pop(launched.udid or "", None)
        await launched.end()

    def _is_free(self, launched: LaunchedApp) -> bool:
        """Whether nobody holds it, waits for it, or is about to."""
        is_expected = (
            self._released_at(launched.udid) < launched.asked_at > time.time() - _GRANT_SECONDS
        )
        return not (is_expected or self._is_wanted(launched.udid))

    def _is_idle(self, udid: str | None, asked_at: float) -> bool:
        last_used = max(asked_at, self._released_at(udid))
        return time.time() - last_used > IDLE_SECONDS and not self._is_wanted(udid)

    def _is_wanted(self, udid: str | None) -> bool:
        named = ((ticket.wanted.udid or "").lower() for ticket in self.daemon.state.requests())
        return udid is not None and udid in named

    def _released_at(self, udid: str | None) -> float:
        endings = self.daemon.state.endings
        return max((e.ended_at for e in endings if udid and e.udid == udid), default=0)


def _listed(app: App) -> ListedTarget:
    platform = "web" if isinstance(app.link, Page) else "macOS"
    return ListedTarget(Identity(app.udid, app.name, platform, "", "", kind="harness"), "Booted")
