"""The `builds` actor, beside the pool. Each container in use has a child that runs its jobs."""

import logging
from collections.abc import Awaitable, Callable, Hashable
from functools import partial
from pathlib import Path
from typing import Generic, TypeVar

import trio
from msgspec import Struct

from actors import Actor, Policy, Ref, Reply, Request, answers
from sim_mcp.base.actions import Action
from sim_mcp.base.errors import Code, Failure
from sim_mcp.core.actor import PATIENCE, DaemonActor, Helpers, StopOrder, ask
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.feature import DaemonState
from sim_mcp.core.operations import KEPT_SECONDS, Lasting, OperationActor, Perform
from sim_mcp.features.builds import folders
from sim_mcp.features.builds.containers import Container, find_container, unreadable
from sim_mcp.features.builds.worktree import OUTDATED, Job, Worktree
from sim_mcp.host.programs import XCRUN
from sim_mcp.toolkit import Fields

T = TypeVar("T")
log = logging.getLogger(__name__)

SWEEPS_BETWEEN_PRUNINGS = 5
BUILDS = Policy(stop_allowance=20, stop_order=StopOrder.BEFORE_POOL)
WORKTREE = Policy(escalate=False, stop_allowance=19)


class Builds(DaemonState):
    """What all builds share."""

    actor: Ref

    def __init__(self) -> None:
        self.resolving = trio.Lock()
        """Whether two worktrees may fetch packages at once, into their one cache, is unknown."""
        self.compiling = 0


class Open(Request[tuple[Worktree, Ref]]):
    container: Container


class BuildsActor(DaemonActor):
    def __init__(self, daemon: Daemon) -> None:
        self._daemon = daemon
        self._children = Helpers(self)
        self._worktrees: dict[Path, Worktree] = {}

    async def start(self) -> None:
        self._begin_pruning()

    @answers(Open)
    def _open(self, request: Open, reply: Reply[tuple[Worktree, Ref]]) -> None:
        worktree = Worktree(self._daemon, request.container)
        worktree = self._worktrees.setdefault(worktree.folder.path, worktree)
        worktree.used = trio.current_time()
        factory = partial(WorktreeActor, self._daemon, request.container)
        reply.send((worktree, self._children.ensure(_name(worktree), factory, WORKTREE)))

    def _begin_pruning(self) -> None:
        for folder, worktree in list(self._worktrees.items()):
            if not worktree.running and trio.current_time() - worktree.used > KEPT_SECONDS:
                del self._worktrees[folder]
                self._children.retire(_name(worktree))
        began, home = trio.current_time(), self._daemon.home
        room = int(self._daemon.settings.derived_data_gb * 2**30)
        find = partial(_in_thread, folders.surplus, home, room, self._used_since(began))
        self.job("find old builds", find, done=partial(self._prune, began))

    def _prune(self, began: float, surplus: list[Path]) -> None:
        for folder in set(surplus) - self._used_since(began):
            log.info("pruning %s", folder)
            folders.set_aside(folder)
        pause = SWEEPS_BETWEEN_PRUNINGS * self._daemon.settings.sweep_ms / 1000
        delete = partial(_in_thread, folders.delete_set_aside, self._daemon.home)
        self.job("delete old builds", delete, done=lambda _: self.after(pause, self._begin_pruning))

    def _used_since(self, moment: float) -> frozenset[Path]:
        return frozenset(f for f, w in self._worktrees.items() if w.running or w.used >= moment)


class WorktreeActor(OperationActor):
    def __init__(self, daemon: Daemon, container: Container) -> None:
        super().__init__(daemon)
        self._container = container

    async def start(self) -> None:
        self.show(str(self._container.path))


def _name(worktree: Worktree) -> str:
    return f"worktree/{worktree.folder.path.name}"


async def _in_thread(function: Callable[..., T], *args: object) -> T:
    return await trio.to_thread.run_sync(function, *args, abandon_on_cancel=True)


async def start(daemon: Daemon, root: Actor) -> None:
    Builds.of(daemon).actor = root.spawn("builds", partial(BuildsActor, daemon), BUILDS)


async def locate(path: Path, *, wants_app: bool) -> Container:
    # While macOS asks the user for permission, the read neither fails nor returns.
    with trio.move_on_after(PATIENCE - 3):
        return await _in_thread(partial(find_container, path, wants_app=wants_app))
    raise unreadable(path, "is kept waiting when it reads this")


class Finished(Struct, Generic[T], frozen=True):
    result: T
    changed_since: list[str] | None
    """Files other than code that have changed since the build, if starting again was no cure."""


async def start_or_collect(
    daemon: Daemon,
    container: Container,
    request: Hashable,
    action: Action,
    work: Callable[[Job], Awaitable[T]],
    *,
    status: str,
    deadline: float,
    survives_callers: bool = True,
) -> Finished[T] | Fields:
    """Run or join the job for a request, and return its result or how far it has come."""
    if daemon.fleet and not daemon.runner.has(XCRUN):
        message = (
            "Builds run where the worktree is, and this machine has no Xcode. Build on a Mac, and "
            "pass the .app or its .zip to app_install, which copies it to your lease's Mac."
        )
        raise Failure(Code.MISSING_PROGRAM, message, outcome="refused")
    while True:
        worktree, actor = await ask(Builds.of(daemon).actor, Open(container))
        job = await worktree.job_for(request)
        perform = Perform(
            action=action,
            work=partial(job.run, work),
            patience=max(deadline - trio.current_time(), 0),
            lasting=Lasting(job, status, survives_callers),
        )
        try:
            result = await ask(actor, perform)
        except Failure as failure:
            if failure.code == OUTDATED:
                continue
            worktree.collected(request, job)
            raise failure.with_details(changed_since=job.changed_since[:10] or None) from failure
        if isinstance(result, dict):
            return result
        worktree.collected(request, job)
        return Finished(result, job.changed_since[:10] or None)
