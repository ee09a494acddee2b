"""A test run: one build, then the steps that its `Tally` asks for, on one lease or on several."""

from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import trio
from msgspec import Struct
from msgspec.structs import replace

from sim_mcp.base.actions import Action
from sim_mcp.base.errors import Failure
from sim_mcp.core import pool_client
from sim_mcp.core.model.matching import matches
from sim_mcp.core.model.records import Criteria
from sim_mcp.core.model.refusals import lease_over
from sim_mcp.features.builds import folders, stories
from sim_mcp.features.builds.building import Built, xcode_for
from sim_mcp.features.builds.folders import History
from sim_mcp.features.builds.model import results
from sim_mcp.features.builds.model.logs import Problem
from sim_mcp.features.builds.model.queries import decode_amid_noise
from sim_mcp.features.builds.model.results import CaseResult, Covered
from sim_mcp.features.builds.model.run_log import LoggedRun
from sim_mcp.features.builds.model.selection import Batch, Enumeration, key_of
from sim_mcp.features.builds.model.tally import RunReport, Step, Tally, names
from sim_mcp.features.builds.on_other_mac import run_there
from sim_mcp.features.builds.on_simulator import TOOL, RunSpec, SimulatorRun
from sim_mcp.features.builds.products import Products
from sim_mcp.features.builds.schemes import Recipe
from sim_mcp.features.builds.worktree import TEST_PRODUCTS, Job
from sim_mcp.toolkit.holding import holding
from sim_mcp.toolkit.leased import perform_to_the_end
from sim_mcp.toolkit.router import host_of
from sim_mcp.toolkit.spread import Borrower, Item, Loan, spread

MAX_SUITES_REMEMBERED = 20_000


class Order(Struct, frozen=True, kw_only=True):
    """What a caller asks to have tested, and where: on its lease, or on some for its session."""

    recipe: Recipe
    only: tuple[str, ...] = ()
    skip: tuple[str, ...] = ()
    retries: int = 0
    lease_id: str | None = None
    session_id: str = ""
    simulators: int = 1
    wanted: Criteria = Criteria()


class Tested(Struct, frozen=True, kw_only=True):
    built: Built
    results: list[CaseResult]
    problems: list[Problem]
    """What went wrong outside any test."""
    failure: Failure | None
    """Why the run was cut short, or a filter refused."""
    notes: list[str]
    simulators: int
    seconds: float
    coverage: list[Covered] | None
    report: Path


async def run_tests(job: Job, order: Order) -> Tested:
    if not order.lease_id:
        return await _build_and_test(job, order, None)
    async with holding(job.daemon, order.lease_id) as loan:
        return await _build_and_test(job, order, loan)


async def _build_and_test(job: Job, order: Order, loan: Loan | None) -> Tested:
    live = job.daemon.live_leases.get(order.lease_id or "")
    task, lease_log = str(order.recipe.container.path), live.actions if live else None
    with job.daemon.stories.telling("test", task, order.session_id, within=lease_log) as log:
        built = await stories.build_step(log, job, order.recipe)
        with stories.step(log, "test", built.choice.scheme) as action:
            path, plan = job.folder / TEST_PRODUCTS, order.recipe.test_plan
            products = await trio.to_thread.run_sync(Products.read, path, plan)
            tested = await _Testing(job, order, built, products).run(loan)
            stories.note_tests(action, tested.results, tested.problems, tested.failure)
    return tested


class _Testing:
    def __init__(self, job: Job, order: Order, built: Built, products: Products) -> None:
        self._job, self._order, self._built, self._products = job, order, built, products
        self._daemon = job.daemon
        self._xcode = xcode_for(job, order.recipe)
        self._tally = Tally(
            order.only,
            order.skip,
            targets=products.targets,
            retries=order.retries,
            simulators=order.simulators,
            past=folders.read(job.worktree.folder.history, History).test_seconds,
        )
        oldest = products.oldest_os(self._tally.listed_targets)
        self._os_version = oldest and f"{oldest}+"
        self._steps = 0
        self._running: list[SimulatorRun] = []
        self._ended = 0
        self._bundles: list[Path] = []
        self._udids: set[str] = set()
        self._notes: list[str] = []

    async def run(self, own: Loan | None) -> Tested:
        began, tally, failure = trio.current_time(), self._tally, None
        try:
            await (self._on_the_lease(own) if own else self._on_loans())
        except Failure as cut_short:
            failure = cut_short
        coverage = await self._coverage() if self._order.recipe.coverage else None
        all_results, problems = await self._with_whole_paths(tally.results, tally.problems)
        report = self._job.folder / "results.json"
        everything = {"tests": all_results, "errors": problems, "coverage": coverage}
        await trio.to_thread.run_sync(folders.write, report, everything)
        self._remember_durations()
        return Tested(
            built=self._built,
            results=all_results,
            problems=problems,
            failure=failure or tally.refusal,
            notes=list(dict.fromkeys(self._notes)),
            simulators=len(self._udids),
            seconds=trio.current_time() - began,
            coverage=coverage,
            report=report,
        )

    async def _on_the_lease(self, loan: Loan) -> None:
        device = self._daemon.state.devices.get(loan.udid)
        needed = Criteria(udid=loan.udid, os_version=self._os_version)
        if device and not matches(needed, device.identity):
            message = (
                f"These tests' deployment target is later than iOS {device.identity.os_version}. "
                f'Lease a simulator with osVersion "{self._os_version}".'
            )
            raise Failure("os_too_old", message)
        steps = deque([self._tally.first_step()])
        while steps and not loan.ending():
            steps += await self._take(loan, steps.popleft())
        if ending := loan.ending():
            if steps:
                raise lease_over(ending)
            self._notes.append(str(lease_over(ending)))

    async def _on_loans(self) -> None:
        wanted = self._order.wanted
        wanted = replace(wanted, os_version=wanted.os_version or self._os_version)

        def item(step: Step) -> Item[Step]:
            return Item(step, step.seconds, wanted)

        async def work(loan: Loan, step: Step) -> list[Item[Step]]:
            return [item(each) for each in await self._take(loan, step)]

        def waiting(reason: str) -> None:
            if not self._running:
                self._job.say(f"waiting for a simulator: {reason}")

        order, first = self._order, [item(self._tally.first_step())]
        borrower = Borrower(order.session_id, TOOL, f"Testing {self._built.choice.scheme}", waiting)
        await spread(self._daemon, borrower, first, work, limit=order.simulators)

    async def _take(self, loan: Loan, step: Step) -> list[Step]:
        """Take a step, and return those that follow from it."""
        self._steps += 1
        is_batch, built = isinstance(step, Batch), self._built
        only = self._tally.filters(step) if isinstance(step, Batch) else self._tally.listed_targets
        spec = RunSpec(
            scheme=built.choice.scheme,
            arch=built.choice.arch,
            only=tuple(only),
            lists=not is_batch,
            coverage=is_batch and self._order.recipe.coverage,
            plan=self._order.recipe.test_plan,
            facts=built.facts,
            built_in=str(self._job.worktree.folder.derived_data / "Build/Products"),
        )
        stem = self._job.folder / f"{'test' if is_batch else 'list'}-{self._steps}"
        await self._on_simulator(loan, run := SimulatorRun(self._xcode, self._products, spec, stem))
        if isinstance(step, Batch):
            return self._tally.after_run(step, await self._report(loan, run))
        path = stem.with_suffix(".json")
        listing = None
        with suppress(OSError):
            listing = decode_amid_noise(
                await trio.Path(path).read_text("utf-8", "replace"), Enumeration
            )
        was_lost = (not listing or bool(listing.errors)) and await self._is_lost(loan)
        problems = run.log.runner_problems or ([] if listing else [_unexplained(run)])
        report = RunReport(problems=problems, was_lost=was_lost, has_hung=run.has_hung)
        return self._tally.after_listing(listing, report)

    async def _on_simulator(self, loan: Loan, run: SimulatorRun) -> None:
        self._udids.add(loan.udid)
        self._running.append(run)
        self._say_progress()
        daemon, action = self._daemon, Action(TOOL, run.spec.scheme)
        try:
            if host_of(daemon, loan.lease_id):
                await run_there(daemon, loan.lease_id, run, dict(self._order.recipe.environment))
            else:
                work = partial(run.run, action, self._say_progress)
                await perform_to_the_end(daemon, loan.lease_id, action, work)
        except Failure:
            await loan.look_again()
            if not loan.ending():
                raise
        finally:
            self._running.remove(run)
            self._ended += run.log.ended

    def _say_progress(self) -> None:
        ended = self._ended + sum(run.log.ended for run in self._running)
        chosen, count = self._tally.chosen, len(self._running)
        words = [
            f"{ended} of {max(len(chosen), ended)} tests done" if chosen else f"{ended} tests done"
        ]
        words += [f"on {count} simulators"] if count > 1 else []
        words += [f"running {run.log.running.title}" for run in self._running if run.log.running][
            :1
        ]
        self._job.say(", ".join(words))

    async def _is_lost(self, loan: Loan) -> bool:
        with suppress(Failure):
            await pool_client.refresh(self._daemon)
        await loan.look_again()
        return loan.ending() is not None

    async def _report(self, loan: Loan, run: SimulatorRun) -> RunReport:
        """Judge a run by its result bundle and its exit status. The log only fills gaps."""
        log, bundle = run.log, run.stem.with_suffix(".xcresult")
        query = ("xcresulttool", "get", "test-results", "tests", "--path", str(bundle), "--compact")
        tree = await self._xcode.read(results.Tree, *query)
        found, faults = tree.read() if tree else ([], [])
        self._bundles += [bundle] if found else []
        has_failures = any(result.verdict == "failed" for result in found)
        problems = (log.runner_problems or faults) if run.status != 0 else faults
        is_whole = bool(tree) and not problems and run.status == (65 if has_failures else 0)
        was_lost = await self._is_lost(loan) and not is_whole
        if not (is_whole or problems or was_lost):
            if found and run.status != 65:
                self._notes.append(f"xcodebuild exited with {run.status} after running tests.")
            else:
                problems = [_unexplained(run)]
        # Without the bundle there is no coverage of what passed, so it must run again.
        stand_in = not (tree or self._order.recipe.coverage)
        logged = [each for each in log.runs if stand_in or each.verdict in ("crashed", "hung")]
        if was_lost:
            # A test that was running then has not failed by itself.
            found = [result for result in found if result.verdict != "failed"]
            logged = [each for each in logged if each.verdict in ("passed", "skipped")]
        logged = [await self._by_function(each) for each in logged if each.verdict != "started"]
        _explain_endings(found, logged)
        if has_failures and not was_lost:
            await self._attach(found, bundle, run.stem)
        return RunReport(
            results=found,
            logged=logged,
            problems=problems,
            is_whole=is_whole,
            was_lost=was_lost,
            has_hung=run.has_hung,
        )

    async def _by_function(self, run: LoggedRun) -> LoggedRun:
        """Name a test that ended the run by its function, if the log gave only its title."""
        if run.name.startswith('"') and run.verdict in ("crashed", "hung"):
            run.name = await self._job.worktree.sources.test_titled(run.name) or run.name
        return run

    async def _attach(self, found: list[CaseResult], bundle: Path, folder: Path) -> None:
        export = ("export", "attachments", "--path", str(bundle), "--output-path", str(folder))
        if not await self._xcode.try_to("xcresulttool", *export, "--only-failures"):
            return
        rows = None
        with suppress(OSError):
            manifest = await trio.Path(folder, "manifest.json").read_text("utf-8", "replace")
            rows = decode_amid_noise(manifest, list[results.Attachments])
        files = {key_of(row.test_identifier): row.attachments for row in rows or ()}
        for result in found:
            if result.verdict in ("failed", "flaky"):
                own = files.get(key_of(result.id).partition("/")[2], [])
                result.attachments = [str(folder / each.exported_file_name) for each in own]

    async def _with_whole_paths(
        self, found: list[CaseResult], problems: list[Problem]
    ) -> tuple[list[CaseResult], list[Problem]]:
        """Before Xcode 27 a failure has only its file's name."""
        everything = [*problems, *(problem for result in found for problem in result.problems)]
        short = {Path(p.file).name for p in everything if p.file and not p.file.startswith("/")}
        paths = await self._job.worktree.sources.find(short)

        def placed(problem: Problem, target: str = "") -> Problem:
            if not problem.file or problem.file.startswith("/"):
                return problem
            module, _, name = problem.file.rpartition("/")
            alike = [path for path in paths if path.endswith(f"/{name}")]
            fitting = [path for path in alike if f"/{module or target}/" in path] or alike
            return replace(problem, file=fitting[0]) if len(fitting) == 1 else problem

        for result in found:
            result.problems = [
                placed(each, result.id.partition("/")[0]) for each in result.problems
            ]
        return found, [placed(problem) for problem in problems]

    async def _coverage(self) -> list[Covered] | None:
        bundles = [str(bundle) for bundle in self._bundles]
        if bundles[1:]:
            # A line may be covered in several, so their counts cannot be added.
            merged = str(self._job.folder / "coverage.xcresult")
            await self._xcode.try_to("xcresulttool", "merge", *bundles, "--output-path", merged)
            bundles = [merged]
        for bundle in bundles:
            query = ("xccov", "view", "--report", "--json", bundle)
            if report := await self._xcode.read(results.CoverageReport, *query):
                return report.products
            self._notes.append(f"xccov found no coverage in {bundle}.")
        return None

    def _remember_durations(self) -> None:
        history = folders.read(path := self._job.worktree.folder.history, History)
        merged = [*history.test_seconds.items(), *self._tally.durations.items()]
        history.test_seconds = dict(merged[-MAX_SUITES_REMEMBERED:])
        folders.write(path, history)


def _explain_endings(found: list[CaseResult], logged: Sequence[LoggedRun]) -> None:
    """Give the tests that crashed or hung what the log knows of that. The bundle has no place."""
    failed = [result for result in found if result.verdict in ("failed", "flaky")]
    for run in logged:
        if run.verdict in ("crashed", "hung"):
            alike = [result for result in failed if names(run, result.id) and not result.crash]
            unplaced = [result for result in alike if not all(p.line for p in result.problems)]
            for result in (unplaced or alike)[:1]:
                told = run.as_result(result.id)
                result.problems = list(dict.fromkeys([*told.problems, *result.problems]))
                result.crash = told.crash


def _unexplained(run: SimulatorRun) -> Problem:
    said = f"xcodebuild exited with {run.status}, and gave no reason. It last said:"
    return Problem.at("", f"{said}\n{run.log.tail}")
