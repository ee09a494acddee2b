"""Seeing to it that a mock applies, or that the agent is stopped.

While rules are set, a third-party app that is not behind the proxy would call the real server. So
it is not launched, not opened by a link, and given no input.
"""

from contextlib import suppress
from typing import Any

import trio

from sim_mcp.base.errors import Failure
from sim_mcp.core.feature import LeaseState
from sim_mcp.core.lease import news
from sim_mcp.core.lease.context import LeaseContext
from sim_mcp.core.lease.observers import AppObserver
from sim_mcp.features.apps.launch_hooks import Launch, LaunchHook
from sim_mcp.features.apps.model.bundles import is_apples
from sim_mcp.features.apps.watching import expect_exit
from sim_mcp.features.proxy import coverage, http_cache, links
from sim_mcp.features.proxy.actor import Check, ask_proxy
from sim_mcp.features.proxy.state import NAME, ProxyState, save
from sim_mcp.features.proxy.traffic import Traffic
from sim_mcp.host.process_watch import HostProcess
from sim_mcp.kinds.simulator.simctl import Simctl

NOT_PROXIED = "not_proxied"
ANNOUNCEMENT_SECONDS = 20
"""The library announces itself before `main`, which a large debug build is slow to reach."""
GLANCE_SECONDS = 0.1


class SeenProcesses(LeaseState):
    """The processes that have had the screen without being behind the proxy."""

    def __init__(self) -> None:
        self.apps: dict[int, str | None] = {}
        """None for Apple's."""
        self.told: set[int] = set()


def not_proxied(app: str) -> Failure:
    message = (
        f"{app} is not behind the proxy, so it would call the real server instead of the mocks. "
        "Start it with app_launch, or call net_proxy_stop."
    )
    return Failure(NOT_PROXIED, message, outcome="refused", bundle_id=app)


class InputGuard(AppObserver):
    def __init__(self, lease: LeaseContext) -> None:
        self._lease = lease
        self._state = ProxyState.of(lease)

    async def check_input(self, pid: int | None) -> None:
        lease, state = self._lease, self._state
        if not state.is_up and (state.setup.intercepting or state.attached):
            with suppress(Failure):
                await ask_proxy(lease, Check())
        if not state.setup.rules or (pid and state.is_up and state.covers(pid)):
            return
        # If the screen cannot be read, any app may be the one in front.
        for each in [pid] if pid else await _third_party_apps(lease):
            if not (app := await _third_party_app(lease, each)):
                continue
            if not state.is_up:
                raise _down(app, state.problem)
            if each in state.launched.values() and not state.covers(each):
                # A debugger holds it before its first instruction, or has only just let it run.
                lease.observers.check()
                await _wait_for_announcement(lease, each)
            if not state.covers(each):
                raise not_proxied(app)

    async def report(self) -> dict[str, Any]:
        return await Traffic.of(self._lease).report() if self._state.port else {}


async def notice(lease: LeaseContext, pid: int) -> None:
    """Tell at once of an app that has come to the front without the proxy, as by its icon."""
    state, seen = ProxyState.of(lease), SeenProcesses.of(lease)
    if not state.setup.rules or state.covers(pid) or pid in (*seen.told, *state.launched.values()):
        return
    with suppress(Failure):
        if app := await _third_party_app(lease, pid):
            seen.told.add(pid)
            news.tell(lease.daemon, lease.live, {NOT_PROXIED: str(not_proxied(app))})


class LaunchGuard(LaunchHook):
    def __init__(self, lease: LeaseContext) -> None:
        self._lease = lease
        self._state = ProxyState.of(lease)
        self._traffic = Traffic.of(lease)
        self._last_id_before = 0

    async def before(self, launch: Launch) -> None:
        if not self._state.setup.intercepting:
            return
        try:
            await ask_proxy(self._lease, Check(revive=True))
        except Failure as failure:
            raise _down(launch.bundle_id, str(failure)) from failure
        if self._state.setup.scope == "host":
            await http_cache.clear(self._lease, launch.bundle_id)
        self._last_id_before = self._traffic.last_id

    async def after(self, launch: Launch) -> None:
        state, app, pid = self._state, launch.bundle_id, launch.pid
        if not state.setup.intercepting:
            return
        if not pid:
            running = await coverage.running_apps(self._lease) or {}
            pid = next((pid for pid, each in running.items() if each == app), 0)
        is_relaunch = app in state.launched
        state.launched[app] = pid
        save(self._lease)
        if pid and not (launch.suspended or state.covers(pid)):
            await _wait_for_announcement(self._lease, pid)
        if is_relaunch:
            announced = self._traffic.last_id_at_announcement
            self._traffic.last_id_at_relaunch = max(self._last_id_before, announced)
        if launch.suspended or not (pid and HostProcess(pid).is_alive):
            return
        launch.fields["proxied"] = state.covers(pid)
        if not state.covers(pid):
            others = [name for name in launch.fields.get("libraries") or () if name != NAME]
            launch.fields["libraries"] = others or None
            if state.setup.rules and not is_apples(app):
                await self._stop(app)

    async def _stop(self, app: str) -> None:
        lease = self._lease
        expect_exit(lease.daemon, lease.udid, app)
        await Simctl(lease.daemon.runner).terminate(lease.udid, app)
        message = (
            f"The proxy's library did not load into {app} in {ANNOUNCEMENT_SECONDS:g} s, so it "
            'was stopped: it may have called the real server. Try again, or use scope "host".'
        )
        raise Failure(NOT_PROXIED, message, outcome="unknown", bundle_id=app)

    async def before_link(self, url: str) -> None:
        lease, state = self._lease, self._state
        if not state.setup.rules:
            return
        with suppress(Failure):
            await ask_proxy(lease, Check())
        for app in await links.apps_that_open(lease, url):
            if not state.is_up:
                raise _down(app, state.problem)
            pids = [pid for pid, each in (await _third_party_apps(lease)).items() if each == app]
            # In the host scope, an app that the link starts is behind the proxy too.
            if not (all(map(state.covers, pids)) and (pids or state.setup.scope == "host")):
                raise not_proxied(app)


async def check_relaunches(lease: LeaseContext) -> None:
    """Raise if an app that was behind the proxy now runs outside it, as its flows are then old."""
    state = ProxyState.of(lease)
    if not all(pid and HostProcess(pid).is_alive for pid in state.launched.values()):
        for pid, app in (await _third_party_apps(lease)).items():
            if app in state.launched and not state.covers(pid):
                raise not_proxied(app)


def _down(app: str, problem: str | None) -> Failure:
    message = f"{app} cannot reach the proxy. {problem or ''}"
    if "net_proxy_stop" not in message:
        message += " To go on without it, call net_proxy_stop."
    return Failure(NOT_PROXIED, message, outcome="refused", bundle_id=app)


async def _wait_for_announcement(lease: LeaseContext, pid: int) -> None:
    state, process = ProxyState.of(lease), HostProcess(pid)
    with trio.move_on_after(ANNOUNCEMENT_SECONDS):
        while pid not in state.attached and process.is_alive:
            with trio.move_on_after(GLANCE_SECONDS):
                await Traffic.of(lease).changed.wait()


async def _third_party_app(lease: LeaseContext, pid: int) -> str | None:
    seen = SeenProcesses.of(lease).apps
    if pid not in seen:
        seen[pid] = (await _third_party_apps(lease)).get(pid)
    return seen[pid]


async def _third_party_apps(lease: LeaseContext) -> dict[int, str]:
    if (running := await coverage.running_apps(lease)) is None:
        message = "The running apps could not be listed, so a mock might be missed. Try again."
        raise Failure(NOT_PROXIED, message, outcome="refused")
    apps = {pid: app for pid, app in running.items() if not is_apples(app)}
    SeenProcesses.of(lease).apps |= apps
    return apps
