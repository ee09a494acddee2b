"""Whether idb or AXe drives simulators' screens, and why."""

from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import Literal, NamedTuple

from sim_mcp.base.errors import Code, Failure
from sim_mcp.base.settings import ScreenDriverChoice
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.feature import DaemonState
from sim_mcp.host.runner import Runner
from sim_mcp.kinds.simulator.idb import process
from sim_mcp.kinds.simulator.idb.process import IDB_FAILED
from sim_mcp.kinds.simulator.programs import AXE, IDB


class DriverChoice(NamedTuple):
    name: Literal["idb", "axe"] | None
    """None if neither can serve."""
    reason: str

    @property
    def fields(self) -> dict[str, str]:
        return {"screen_driver": self.name or "none", "screen_driver_reason": self.reason}


class IdbVersions(DaemonState):
    """What each `idb_companion` that has been found said of itself. An upgrade is a new one."""

    def __init__(self) -> None:
        self._verdicts: dict[tuple[str, int], date | Failure] = {}

    async def check(self, runner: Runner) -> None:
        """Raise unless a recent enough idb is installed."""
        file = _identify(runner)
        if file not in self._verdicts:
            try:
                self._verdicts[file] = await process.build_date(runner)
            except Failure as failure:
                if failure.code != IDB_FAILED:
                    raise Failure(IDB_FAILED, str(failure), outcome="refused") from failure
                self._verdicts[file] = failure
        if isinstance(verdict := self._verdicts[file], Failure):
            raise verdict.with_details()

    def choose(self, runner: Runner, setting: ScreenDriverChoice) -> DriverChoice:
        """Choose by what is known so far. An idb that has not been checked yet gets its chance."""
        if setting == "axe":
            return DriverChoice("axe", "SIM_MCP_SCREEN_DRIVER is axe.")
        try:
            verdict = self._verdicts.get(_identify(runner))
        except Failure as absence:
            verdict = absence
        if not isinstance(verdict, Failure):
            return DriverChoice(
                "idb", f"idb is installed{f', built {verdict}' if verdict else ''}."
            )
        if setting == "idb" or not runner.has(AXE):
            return DriverChoice(None, str(verdict))
        # Every grant carries this, so it leaves out the places that were tried.
        is_absent = verdict.code == Code.MISSING_PROGRAM
        return DriverChoice(
            "axe", f"idb was not found: {IDB.install}" if is_absent else str(verdict)
        )


def _identify(runner: Runner) -> tuple[str, int]:
    path = runner.find(IDB)
    with suppress(OSError):
        return path, Path(path).stat().st_ctime_ns
    return path, 0


async def check_idb(daemon: Daemon) -> None:
    await IdbVersions.of(daemon).check(daemon.runner)


async def prepare_choice(daemon: Daemon) -> None:
    """Check idb before a grant, which says what serves. It runs once for each version."""
    if daemon.settings.screen_driver != "axe" and daemon.runner.has(IDB):
        with suppress(Failure):
            await check_idb(daemon)


def choose_driver(daemon: Daemon, *, stays_with_idb: bool = False) -> DriverChoice:
    setting = "idb" if stays_with_idb else daemon.settings.screen_driver
    return IdbVersions.of(daemon).choose(daemon.runner, setting)
