"""Telling the holder, at each launch, if the app is older than its sources."""

from pathlib import Path
from typing import Any

import trio

from sim_mcp.core.daemon import Daemon
from sim_mcp.core.lease.context import LeaseContext
from sim_mcp.features.apps.launch_hooks import Launch, LaunchHook, LaunchHooks
from sim_mcp.features.builds.folders import facts_beside
from sim_mcp.features.builds.sources import Mark, Sources
from sim_mcp.host.home import Home

SURVEY_SECONDS = 5
FILES_SHOWN = 3


class SourcesCheck(LaunchHook):
    def __init__(self, home: Home) -> None:
        self._home = home

    async def after(self, launch: Launch) -> None:
        await _check(self._home, launch.fields)


async def _check(home: Home, fields: dict[str, Any]) -> None:
    if not (isinstance(build := fields.get("build"), dict) and "path" in build):
        return
    if "sources" not in build:
        # It was installed with app_install, from the path that app_build gave.
        build |= facts_beside(home, Path(build["path"]))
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
    # A borrower has the sources, so it checks the reply itself.
    if not lease.record.ticket.borrower:
        LaunchHooks.of(lease)["builds"] = SourcesCheck(lease.daemon.home)


async def check_remote_launch(daemon: Daemon, fields: dict[str, Any]) -> None:
    await _check(daemon.home, fields)
