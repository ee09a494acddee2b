"""One build: its turn, its memory, xcodebuild, and the copy of its app."""

import json
import os
import shutil
from pathlib import Path

import trio
from msgspec import Struct

from sim_mcp.base.errors import Code, Failure
from sim_mcp.core.pool_client import memory_reserved
from sim_mcp.features.apps.bundles import read_bundle
from sim_mcp.features.builds import folders
from sim_mcp.features.builds.actor import Builds
from sim_mcp.features.builds.folders import History
from sim_mcp.features.builds.model.build_log import BuildLog
from sim_mcp.features.builds.model.logs import Problem
from sim_mcp.features.builds.model.results import BuildResults
from sim_mcp.features.builds.schemes import BUILD_FAILED, Choice, Recipe, Schemes, build_failed
from sim_mcp.features.builds.sources import Mark
from sim_mcp.features.builds.worktree import TEST_PRODUCTS, Job
from sim_mcp.features.builds.xcodebuild import Xcode, files_being_compiled, memory_of
from sim_mcp.toolkit import Fields

ROUNDS = 3
"""How often a build is done if its sources keep changing under it."""
FIRST_GUESS = 3 * 2**30
LEAST_MEMORY = 2**29
SAMPLE_SECONDS = 2


class Built(Struct, frozen=True):
    choice: Choice
    app: Path | None
    """A copy, which the next build leaves alone. None for a library, or for tests."""
    bundle_id: str | None
    facts: Fields
    """The worktree, the commit and the mark of the sources, for the app's receipt."""
    remarks: Fields
    """For the reply."""
    log: Path


async def build(job: Job, recipe: Recipe) -> Built:
    """Build the sources as they are now, or raise `build_failed` with the reasons."""
    worktree = job.worktree
    if worktree.turn.locked():
        job.say("waiting for an earlier build of this worktree")
    async with worktree.turn:
        in_use = frozenset(each.folder for each in worktree.running)
        job.folder = await trio.to_thread.run_sync(worktree.folder.begin_call, in_use)
        return await _Build(job, recipe).run()


def xcode_for(job: Job, recipe: Recipe) -> Xcode:
    return Xcode(job.daemon.runner, dict(recipe.environment), recipe.container.path.parent)


class _Build:
    def __init__(self, job: Job, recipe: Recipe) -> None:
        self._job = job
        self._worktree = job.worktree
        self._recipe = recipe
        self._xcode = xcode_for(job, recipe)
        self._log_path = job.folder / "build.log"
        self._origin: Fields = {}
        self._edited: set[str] = set()
        self._log = BuildLog(self._is_edited)
        self._peak = 0
        self._next_sample = self._last_output = 0.0
        self._log_size = 0

    async def run(self) -> Built:
        worktree, began = self._worktree, trio.current_time()
        sources, edited = await worktree.sources.survey(worktree.last_built)
        self._edited.update(edited)
        outcome, changed = await self._until_steady(sources)
        warnings = self._log.warnings or None
        if isinstance(outcome, Failure):
            raise outcome.with_details(warnings=warnings, changed_during_build=changed[:10] or None)
        worktree.last_built = self._job.built
        facts = self._origin | {"sources": str(self._job.built)}
        if javascript := self._recipe.container.javascript:
            facts["javascript"] = str(javascript)
        app, bundle_id = await trio.to_thread.run_sync(self._keep_app, outcome, facts)
        remarks = {
            "build_sec": round(trio.current_time() - began, 1),
            "warnings": warnings,
            "warnings_in_edited_files": self._log.warnings_of_interest or None,
            "changed_during_build": changed[:10] or None,
        }
        return Built(outcome, app, bundle_id, facts, remarks, self._log_path)

    async def _until_steady(self, sources: Mark) -> tuple[Choice | Failure, list[str]]:
        """Build until no source has changed meanwhile, and return those that did all the same."""
        worktree, changes = self._worktree, []
        while True:
            outcome: Choice | Failure
            try:
                outcome = await self._build(sources)
            except Failure as failure:
                outcome = failure
            async with worktree.surveying:
                sources, changed = await worktree.sources.survey(sources)
                changes.append(set(changed))
                is_futile = isinstance(outcome, Failure) and outcome.code == Code.TIMEOUT
                if len(changes) == ROUNDS:
                    worktree.rewritten = set.intersection(*changes)
                elif not (is_futile or worktree.rewritten.issuperset(changed)):
                    self._edited.update(changed)
                    continue
                worktree.rewritten.intersection_update(changed)
                self._job.built = sources
                return outcome, changed

    async def _build(self, sources: Mark) -> Choice:
        job, recipe = self._job, self._recipe
        # Each round asks, as what changed the sources may have been a checkout.
        self._origin, uncommitted = await self._worktree.sources.commit(job.daemon.runner)
        self._edited.update(uncommitted)
        choice = await Schemes(job, recipe, self._xcode, sources).choose()
        results = job.folder / "build.xcresult"
        for former in (results, job.folder / TEST_PRODUCTS):
            await trio.to_thread.run_sync(shutil.rmtree, former, True)
        log = self._log = BuildLog(self._is_edited)
        status = await self._compile(choice, results)
        if status == 0 and log.closing == "SUCCEEDED":
            return choice
        query = ("xcresulttool", "get", "build-results", "--path", str(results), "--compact")
        recorded = None if log.causes else await self._xcode.read(BuildResults, *query)
        errors = log.causes or (recorded and recorded.causes) or log.explain(status)
        raise build_failed(errors, self._log_path)

    async def _compile(self, choice: Choice, results: Path) -> int:
        job, builds, name = self._job, Builds.of(self._job.daemon), self._recipe.container.name
        size = folders.read(self._worktree.folder.history, History).peak_memory or FIRST_GUESS
        async with memory_reserved(
            job.daemon, f"the build of {name}", size, lambda why: job.say(f"waiting, as {why}")
        ):
            job.say(f"building {choice.scheme}")
            builds.compiling += 1
            self._last_output, self._log_size = trio.current_time(), 0
            self._next_sample = self._last_output + SAMPLE_SECONDS
            try:
                args = self._arguments(choice, results, builds.compiling)
                return await self._xcode.follow(args, self._log_path, self._log, self._watch)
            finally:
                builds.compiling -= 1
                self._remember_peak()
                self._worktree.folder.note_use()

    def _arguments(self, choice: Choice, results: Path, builds: int) -> list[str]:
        recipe, cores = self._recipe, os.cpu_count() or 1
        args = [*choice.flags, "-resultBundlePath", str(results), "-hideShellScriptEnvironment"]
        args += ["-jobs", str(max(cores // builds, 1)), "COMPILER_INDEX_STORE_ENABLE=NO"]
        args += self._cache_settings(choice.xcode)
        if not recipe.for_tests:
            return [*args, "build"]
        args += ["-testPlan", recipe.test_plan] if recipe.test_plan else []
        args += ["-enableCodeCoverage", "YES"] if recipe.coverage else []
        products = self._job.folder / TEST_PRODUCTS
        return [*args, "-testProductsPath", str(products), "build-for-testing"]

    def _cache_settings(self, xcode: int) -> list[str]:
        daemon = self._job.daemon
        if not daemon.settings.compilation_cache or xcode < 26:
            return []
        settings = [
            "COMPILATION_CACHE_ENABLE_CACHING=YES",
            f"COMPILATION_CACHE_CAS_PATH={folders.builds_folder(daemon.home) / 'cache'}",
            f"COMPILATION_CACHE_LIMIT_SIZE={max(round(daemon.settings.derived_data_gb / 4), 1)}G",
        ]
        places = {
            self._recipe.container.worktree: "/^src",
            self._worktree.folder.derived_data: "/^derived-data",
            self._worktree.folder.packages: "/^packages",
        }
        pairs = " ".join(json.dumps(f"{a}={b}", ensure_ascii=False) for a, b in places.items())
        # Only mapped paths hit across worktrees, but mapping crashes Swift before Xcode 27.
        for compiler in ("CLANG", "SWIFT") if xcode >= 27 else ("CLANG",):
            settings.append(f"{compiler}_ENABLE_PREFIX_MAPPING=YES")
            settings.append(f"{compiler}_OTHER_PREFIX_MAPPINGS={pairs}")
        return settings

    async def _watch(self, pid: int) -> None:
        log, now = self._log, trio.current_time()
        if log.size > self._log_size:
            self._log_size, self._last_output = log.size, now
            if log.tasks:
                self._job.say(f"step {log.tasks}: {log.task.title}")
        elif now - self._last_output > (limit := self._job.daemon.settings.build_timeout_ms / 1000):
            files = await trio.to_thread.run_sync(files_being_compiled, pid)
            stuck = [Problem(file=file, message="It was still being compiled.") for file in files]
            message = (
                f"The build printed nothing for {limit:g} s, and was stopped. Look for a script "
                "that waits, or an expression that is slow to check, or raise "
                "SIM_MCP_BUILD_TIMEOUT_MS."
            )
            errors = stuck[:10] or [Problem(message=f"The last step was {log.task.title}.")]
            raise Failure(Code.TIMEOUT, message, errors=errors, log=str(self._log_path))
        if now >= self._next_sample:
            self._next_sample = now + SAMPLE_SECONDS
            self._peak = max(self._peak, await trio.to_thread.run_sync(memory_of, pid))

    def _remember_peak(self) -> None:
        if self._peak:
            history = folders.read(path := self._worktree.folder.history, History)
            # Most builds compile little, and say nothing of the next one that compiles much.
            history.peak_memory = max(self._peak, int(history.peak_memory * 0.98), LEAST_MEMORY)
            folders.write(path, history)

    def _is_edited(self, file: str) -> bool:
        return file.removeprefix(f"{self._recipe.container.worktree}/") in self._edited

    def _keep_app(self, choice: Choice, facts: Fields) -> tuple[Path | None, str | None]:
        if not choice.app:
            return None, None
        try:
            bundle_id = read_bundle(Path(choice.app.path)).bundle_id
        except Failure as failure:
            self._worktree.answers.clear()
            problem = Problem(message=f"xcodebuild reported success, but {failure}")
            raise Failure(
                BUILD_FAILED, "The build left no app.", errors=[problem], log=str(self._log_path)
            ) from failure
        copy = self._worktree.folder.keep_app(Path(choice.app.path))
        folders.write(copy.with_name(folders.FACTS), facts)
        return copy, bundle_id
