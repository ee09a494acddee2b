"""What the daemon holds for each container that it builds, and the jobs that work on it.

A `Job` is one request, from its first call until a caller has its result. A repeat of the call
joins it only if the sources are still those that it built. If they are not, it is stopped, and a
new one starts. Until its build is over it may always be joined, as a build is done again if the
sources change under it.
"""

import contextvars
import shutil
from collections.abc import Awaitable, Callable, Hashable
from pathlib import Path
from typing import TypeVar

import trio

from sim_mcp.base.errors import Failure
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.operations import report_progress
from sim_mcp.features.builds.containers import Container
from sim_mcp.features.builds.folders import BuildFolder
from sim_mcp.features.builds.sources import REMOVED, Mark, Sources, is_code

T = TypeVar("T")

OUTDATED = "outdated"
TEST_PRODUCTS = "Tests.xctestproducts"


class Worktree:
    """One container's folder, queue and jobs."""

    def __init__(self, daemon: Daemon, container: Container) -> None:
        self.daemon = daemon
        self.container = container
        self.folder = BuildFolder(daemon.home, container)
        self.sources = Sources(container.worktree, daemon.home.folder)
        self.turn = trio.Lock()
        """Its queue. Two builds cannot share a DerivedData."""
        self.surveying = trio.Lock()
        """Keeps a repeat from joining a job just after that job's last look at the sources."""
        self.last_built: Mark | None = None
        self.rewritten: set[str] = set()
        """The files that each build itself writes, such as one with a build number."""
        self.answers: dict[tuple[Hashable, ...], object] = {}
        """What xcodebuild has said about the project as it is now."""
        self.running: set[Job] = set()
        self.used = trio.current_time()
        self._jobs: dict[Hashable, Job] = {}

    async def job_for(self, request: Hashable) -> "Job":
        async with self.surveying:
            if not (job := self._jobs.get(request)):
                job = self._jobs[request] = Job(self)
            elif job.built:
                _, changed = await self.sources.survey(job.built)
                # Tests may write snapshots or reports, and must not restart themselves for ever.
                if job.is_restart and not any(is_code(f) or f == REMOVED for f in changed):
                    job.changed_since = changed
                elif changed:
                    job.outdate()
                    job = self._jobs[request] = Job(self, is_restart=True)
            return job

    def collected(self, request: Hashable, job: "Job") -> None:
        if self._jobs.get(request) is job and job not in self.running:
            del self._jobs[request]


class Job:
    folder: Path
    """For its logs and results."""

    def __init__(self, worktree: Worktree, *, is_restart: bool = False) -> None:
        self.worktree = worktree
        self.daemon = worktree.daemon
        self.folder = worktree.folder.path
        self.is_restart = is_restart
        self.built: Mark | None = None
        """The sources that it built, or failed to."""
        self.changed_since: list[str] = []
        self._is_outdated = False
        self._scope = trio.CancelScope()
        self._context = contextvars.Context()

    def say(self, progress: str) -> None:
        """Report progress, also from a task of another actor."""
        self._context.run(report_progress, progress)

    def outdate(self) -> None:
        self._is_outdated = True
        self._scope.cancel()

    async def run(self, work: Callable[["Job"], Awaitable[T]], _: object) -> T:
        worktree = self.worktree
        self.built, self._context = None, contextvars.copy_context()
        worktree.running.add(self)
        try:
            with trio.CancelScope() as self._scope:
                if not self._is_outdated:
                    return await work(self)
            raise Failure(OUTDATED, "The sources have changed. Repeat the call.")
        finally:
            with trio.CancelScope(shield=True):
                await trio.to_thread.run_sync(shutil.rmtree, self.folder / TEST_PRODUCTS, True)
            worktree.running.discard(self)
            worktree.used = trio.current_time()
