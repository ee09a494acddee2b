"""A copy of the app for one call, so that every lease gets the same build, however late."""

import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import trio

from sim_mcp.base.errors import Failure, failing_on_os_errors
from sim_mcp.core.daemon import Daemon
from sim_mcp.features.apps.installing.content import stamp
from sim_mcp.features.apps.sending import app_files


@asynccontextmanager
async def copy_of(daemon: Daemon, app: Path) -> AsyncIterator[Path]:
    with daemon.runner.journal.scratch() as folder:
        try:
            with failing_on_os_errors():
                await trio.to_thread.run_sync(_copy, app, folder)
            yield folder / app.name
        finally:
            with trio.CancelScope(shield=True):
                await trio.to_thread.run_sync(shutil.rmtree, folder, True)


def _copy(app: Path, folder: Path) -> None:
    def copy_file(source: str | Path, target: str | Path) -> None:
        trio.from_thread.check_cancelled()
        shutil.copy2(source, target)

    before = stamp(app)
    for each in filter(Path.exists, app_files(app)):
        if each.is_dir():
            shutil.copytree(each, folder / each.name, symlinks=True, copy_function=copy_file)
        else:
            copy_file(each, folder / each.name)
    if stamp(app) != before:
        message = f"{app} changed while it was being copied. Let its build end, and run again."
        raise Failure("app_changed", message, outcome="refused")
