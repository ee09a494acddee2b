"""One run of `xcodebuild test-without-building`, as an input of a lease.

So the fence covers it: when the lease ends, xcodebuild has gone before the simulator is handed on.
"""

import math
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import trio
from msgspec import Struct

from sim_mcp.base.actions import Action
from sim_mcp.base.errors import Failure
from sim_mcp.core.lease.context import LeaseContext
from sim_mcp.features.apps.bundles import read_bundle
from sim_mcp.features.apps.crash_folder import CrashFile, find_crashes
from sim_mcp.features.apps.crash_watch import REPORT_SECONDS, Runs, remember
from sim_mcp.features.apps.installing import receipts
from sim_mcp.features.apps.model.crashes import stack_lines
from sim_mcp.features.apps.watching import expect_exit
from sim_mcp.features.builds.model.logs import Problem
from sim_mcp.features.builds.model.run_log import LoggedRun, RunLog
from sim_mcp.features.builds.products import Products
from sim_mcp.features.builds.stories import note_run
from sim_mcp.features.builds.xcodebuild import Xcode
from sim_mcp.kinds.simulator.screen import restart_bridge
from sim_mcp.screen.state import ScreenState

TOOL = "test_run"
OVERTIME = 1.25
"""XCTest ends a test at its limit. Only well after that is xcodebuild itself stopped."""
LAUNCH_SECONDS = 300
"""The least that the runner may take to start its first test, and xcodebuild to end."""


class RunSpec(Struct, frozen=True, kw_only=True):
    """What one run is to do, as plain data, since it may happen on another Mac."""

    scheme: str
    arch: str
    only: tuple[str, ...]
    lists: bool = False
    """Whether it only writes the tests' names to a .json file."""
    coverage: bool = False
    plan: str | None = None
    facts: dict[str, Any]
    built_in: str
    """The folder of the build's products. With `facts`, it is for the apps' receipts."""


class _Hung(Exception):
    pass


class SimulatorRun:
    def __init__(self, xcode: Xcode, products: Products, spec: RunSpec, stem: Path) -> None:
        self._xcode = xcode
        self.products = products
        self.spec = spec
        self.stem = stem
        """Its log and its result bundle are named after this."""
        self.log = RunLog()
        self.status: int | None = None
        """xcodebuild's, or None if it did not get to end."""
        self.has_hung = False
        self._events, self._last_event = 0, 0.0

    async def run(
        self, action: Action, progressed: Callable[[], None], lease: LeaseContext
    ) -> None:
        async def watch(_: int) -> None:
            progressed()
            self._check_the_clock(_limit(lease))

        began, self._last_event = time.time(), trio.current_time()
        before = await self._installed(lease)
        expect_exit(lease.daemon, lease.udid)
        scratch = self.stem.with_suffix(".scratch")
        try:
            everything = [
                *self._arguments(lease.udid, scratch, _limit(lease)),
                *self._selection(),
                "test-without-building",
            ]
            path = self.stem.with_suffix(".log")
            self.status = await self._xcode.follow(everything, path, self.log, watch)
        except _Hung:
            self.has_hung = True
        finally:
            screen = ScreenState.of(lease)
            screen.jumped_at, screen.has_tried_recovery = time.time(), False
            with trio.CancelScope(shield=True):
                await trio.to_thread.run_sync(shutil.rmtree, scratch, True)
        if self.products.has_ui_tests:
            await restart_bridge(lease.daemon.runner, lease.udid)
        await self._issue_receipts(lease, before)
        await self._explain_crashes(lease, began)
        note_run(action, self.log)

    def _arguments(self, udid: str, scratch: Path, limit: float) -> list[str]:
        # XCTest counts the allowance in whole minutes.
        allowance = str(60 * math.ceil(limit / 60))
        return [
            *("-testProductsPath", str(self.products.path)),
            *(("-testPlan", self.spec.plan) if self.spec.plan else ()),
            *("-destination", f"platform=iOS Simulator,id={udid},arch={self.spec.arch}"),
            # Without this, each run leaves a folder in Xcode's own DerivedData.
            *("-derivedDataPath", str(scratch)),
            *("-resultBundlePath", str(self.stem.with_suffix(".xcresult"))),
            # Parallel tests run on clones, outside the pool and its memory budget.
            *("-parallel-testing-enabled", "NO", "-collect-test-diagnostics", "never"),
            *("-test-timeouts-enabled", "YES"),
            *("-default-test-execution-time-allowance", allowance),
            *("-maximum-test-execution-time-allowance", allowance),
        ]

    def _selection(self) -> list[str]:
        args = [f"-only-testing:{each}" for each in self.spec.only]
        if self.spec.lists:
            path = str(self.stem.with_suffix(".json"))
            args += ["-enumerate-tests", "-test-enumeration-style", "flat"]
            args += ["-test-enumeration-format", "json", "-test-enumeration-output-path", path]
        return args + (["-enableCodeCoverage", "YES"] if self.spec.coverage else [])

    def _check_the_clock(self, limit: float) -> None:
        """Silence is no failure, but a test that neither ends nor is ended is."""
        log, now = self.log, trio.current_time()
        if log.events != self._events:
            self._events, self._last_event = log.events, now
        if now - self._last_event < max(limit * OVERTIME, 0 if log.running else LAUNCH_SECONDS):
            return
        if hung := log.running:
            words = f"still ran after {limit:g} s, and was stopped (SIM_MCP_TEST_TIMEOUT_MS)."
            hung.verdict = "hung"
            hung.problems.insert(0, Problem(message=f"{hung.title} {words}"))
            log.runner_problems.append(hung.problems[0])
        else:
            words = f"xcodebuild ran no test for {now - self._last_event:.0f} s, and was stopped."
            log.runner_problems.append(Problem.at("", f"{words} It last said:\n{log.tail}"))
        raise _Hung

    async def _installed(self, lease: LeaseContext) -> dict[Path, tuple[str, str] | None]:
        """Where the simulator has each of the apps under test, and in what state."""
        found: dict[Path, tuple[str, str] | None] = {}
        for app in self.products.apps:
            with suppress(Failure):
                bundle = await trio.to_thread.run_sync(read_bundle, app)
                receipt = await receipts.installed_build(lease, bundle.bundle_id)
                found[app] = (receipt.copy.folder, receipt.copy.stamp) if receipt else None
        return found

    async def _issue_receipts(
        self, lease: LeaseContext, before: dict[Path, tuple[str, str] | None]
    ) -> None:
        for app, now in (await self._installed(lease)).items():
            if now and now != before.get(app):
                with suppress(Failure):
                    bundle = await trio.to_thread.run_sync(read_bundle, app)
                    origin = Path(self.spec.built_in, app.parent.name, app.name)
                    await receipts.issue(lease, bundle, origin, None, self.spec.facts)

    async def _explain_crashes(self, lease: LeaseContext, since: float) -> None:
        crashed = [run for run in self.log.runs if run.verdict == "crashed"]
        reports: list[CrashFile] = []
        with trio.move_on_after(REPORT_SECONDS):
            while True:
                scan = await trio.to_thread.run_sync(
                    find_crashes, lease.daemon.environment, lease.udid, since
                )
                reports = [each for each in reversed(scan.crashes) if not _is_the_systems(each)]
                if len(reports) >= len({run.title for run in crashed}):
                    break
                await trio.sleep(0.2)
        for run in crashed:
            if file := _report_of(run, crashed, reports):
                frames = stack_lines(file.report.telling_frames, limit=5, width=120)
                run.crash = {"exception": file.report.exception, "frames": frames}
                run.crash["report"] = str(file.path)
        # The holder's next action must not make news of them.
        for file in reports:
            Runs.of(lease).count_as_told(file)
        remember(lease.daemon, lease.live)


def _limit(lease: LeaseContext) -> float:
    """The seconds that one test may take."""
    return lease.daemon.settings.test_timeout_ms / 1000


def _report_of(
    run: LoggedRun, crashed: list[LoggedRun], reports: list[CrashFile]
) -> CrashFile | None:
    """By a frame with the test's name, or else by their order. macOS may leave out repeats."""
    name, titles = run.name.partition("(")[0], [each.title for each in crashed]
    for file in reports:
        if any(name in str(frame) for frame in file.report.telling_frames):
            return file
    for order in (titles, list(dict.fromkeys(titles))):
        if len(order) == len(reports):
            return reports[order.index(run.title)]
    return None


def _is_the_systems(file: CrashFile) -> bool:
    bundle_id = file.report.bundle_id or "com.apple."
    return bundle_id.startswith("com.apple.") and file.report.process != "xctest"
