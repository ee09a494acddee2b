"""Each launch of an app that was built here gets its own Metro, and says if the app is outdated."""

from pathlib import Path
from typing import Any

import trio

from sim_mcp.core.daemon import Daemon
from sim_mcp.core.lease.context import LeaseContext
from sim_mcp.features.apps.installing import receipts
from sim_mcp.features.apps.launch_hooks import Launch, LaunchHook, LaunchHooks
from sim_mcp.features.builds.folders import facts_beside
from sim_mcp.features.builds.metro import with_metro
from sim_mcp.features.builds.sources import Mark, Sources
from sim_mcp.host.home import Home

SURVEY_SECONDS = 5
FILES_SHOWN = 3


class BuiltApps(LaunchHook):
    def __init__(self, lease: LeaseContext) -> None:
        self._lease = lease
        self._home = lease.daemon.home
        self._is_lent = bool(lease.record.ticket.borrower)

    async def before(self, launch: Launch) -> None:
        build = _with_facts(self._home, launch.fields)
        if receipt := receipts.latest(self._lease, launch.bundle_id):
            app, host = Path(receipt.copy.folder), "another Mac" if self._is_lent else None
            launch.args = await with_metro(build, app, launch.args, host=host)

    async def after(self, launch: Launch) -> None:
        # A borrower has the sources, so it checks the reply itself.
        if not self._is_lent:
            await _check(self._home, launch.fields)


def _with_facts(home: Home, fields: dict[str, Any]) -> dict[str, Any]:
    """A launch's `build`, to which is added what only the folder of that build knows."""
    if not (isinstance(build := fields.get("build"), dict) and "path" in build):
        return {}
    if "sources" not in build:
        # It was installed with app_install, from the path that app_build gave.
        build |= facts_beside(home, Path(build["path"]))
    return build


async def _check(home: Home, fields: dict[str, Any]) -> None:
    build = _with_facts(home, fields)
    # In a fleet, the worktree may be another machine's.
    if not (mark := build.pop("sources", None)) or not await trio.Path(build["worktree"]).exists():
        return
    sources = Sources(Path(build["worktree"]), home.folder)
    with trio.move_on_after(SURVEY_SECONDS):
        if changed := (await sources.survey(Mark.parse(mark)))[1]:
            more = " and others" if changed[FILES_SHOWN:] else ""
            names = ", ".join(changed[:FILES_SHOWN])
            build["sources_changed"] = f"{names}{more}. app_run builds them."
        return
    build["sources_changed"] = "Unknown: the worktree could not be read in time."


async def watch_launches(lease: LeaseContext) -> None:
    LaunchHooks.of(lease)["builds"] = BuiltApps(lease)


async def check_remote_launch(daemon: Daemon, fields: dict[str, Any]) -> None:
    await _check(daemon.home, fields)
