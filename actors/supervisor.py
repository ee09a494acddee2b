"""Running actors: the one place where their errors are contained.

An `Incarnation` is one life of an actor. However it ends, it winds down the same way: its asks
fail, its jobs end, its children stop in their `stop_order`, and its cleanup runs. A
restart begins only after all of that, so two lives of one actor never overlap.
"""

import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial
from typing import Any, TypeVar

import trio

from actors.actor import Actor
from actors.errors import GaveUp, describe, ungrouped
from actors.mailbox import Letter
from actors.messages import Message, Reply, Request
from actors.policy import Exit, Policy
from actors.ref import Job, Ref, current_actor

T = TypeVar("T")
log = logging.getLogger("actors")


@asynccontextmanager
async def open_tree(name: str, factory: Callable[[], Actor], policy: Policy) -> AsyncIterator[Ref]:
    """Run a root actor for as long as the block lasts, then stop it in order.

    If the root gives up, the block is cancelled and `GaveUp` is raised.
    """
    root = Ref(name, policy, None)

    async def run_root() -> None:
        # Shielded so that cancelling the block leads to an orderly stop, like leaving it.
        with trio.CancelScope(shield=True):
            await supervise(root, factory, None)
        if root.exit and root.exit.error:
            nursery.cancel_scope.cancel()

    async with trio.open_nursery() as nursery:
        nursery.start_soon(run_root, name=name)
        try:
            await root._up_or_gone.wait()
            await trio.lowlevel.checkpoint_if_cancelled()
            yield root
        finally:
            root.stop()
    if root.exit and root.exit.error:
        raise GaveUp(name, root.exit.error)


async def supervise(ref: Ref, factory: Callable[[], Actor], parent: "Incarnation | None") -> None:
    """Run an actor until it is stopped, or has crashed more often than its policy allows."""
    current_actor.set(ref)
    ending = Exit(None, tidy=False)
    try:
        while True:
            last = await Incarnation(ref, parent).run(factory)
            if last.error is None or not await _await_restart(ref):
                ending = last
                return
    finally:
        ref.exit, ref._status = ending, "stopped"
        ref._fail_asks(crashed=ending.error is not None)
        ref._up_or_gone.set()
        ref._gone.set()


async def _await_restart(ref: Ref) -> bool:
    earlier = ref._recent_crashes()
    ref._crash_times = [*earlier, trio.current_time()]
    if ref._stop_requested or len(earlier) >= ref._policy.restarts:
        return False
    ref._status = "restarting"
    with trio.CancelScope() as ref._interrupt:
        await trio.sleep(ref._policy.backoff * 2 ** len(earlier))
    if ref._stop_requested:
        return False
    ref._restarts += 1
    return True


class Incarnation:
    def __init__(self, ref: Ref, parent: "Incarnation | None") -> None:
        self.ref = ref
        self.parent = parent
        self._actor: Actor | None = None
        self._serving = trio.CancelScope()
        self._error: Exception | None = None
        self._tidy = True

    async def run(self, factory: Callable[[], Actor]) -> Exit:
        self.ref._status, self.ref._interrupt = "starting", self._serving
        if self.ref._stop_requested:
            self._serving.cancel()
        async with trio.open_nursery() as self._nursery:
            with self._serving:
                await self._contain(partial(self._serve, factory))
            self._serving.cancel()
            self._nursery.cancel_scope.relative_deadline = self.ref._policy.stop_allowance
            await self._wind_down()
        if self._nursery.cancel_scope.cancelled_caught:
            log.warning("%s overran its stop allowance", self.ref.path)
            self._tidy = False
        return Exit(self._error, self._tidy)

    async def _contain(self, work: Callable[[], Awaitable[object]]) -> None:
        try:
            await work()
        except Exception as error:  # noqa: BLE001 - containing errors is what a supervisor is for
            self._crash(ungrouped(error))

    def _crash(self, error: Exception) -> None:
        log.error("%s crashed", self.ref.path, exc_info=error)
        if self.ref._status == "stopping":
            self._tidy = False
        if self._error is None:
            self._error, self.ref._last_error = error, describe(error)
        self._serving.cancel()

    async def _serve(self, factory: Callable[[], Actor]) -> None:
        await trio.lowlevel.checkpoint_if_cancelled()
        self._actor = factory()
        self._actor._life = self
        await self._actor.start()
        self.ref._status = "running"
        self.ref._up_or_gone.set()
        while True:
            item = await self.ref._mailbox.take()
            if isinstance(item, Letter):
                self.handle(*item)
            else:
                item()

    async def _wind_down(self) -> None:
        self.ref._status = "stopping"
        self.ref._fail_asks(crashed=self._error is not None)
        if not self._actor:
            return
        await self._contain(self._end_jobs)
        for order in sorted({child._policy.stop_order for child in self.ref._children}):
            siblings = [child for child in self.ref._children if child._policy.stop_order == order]
            for child in siblings:
                child.stop()
            for child in siblings:
                self._tidy &= (await child.exited()).tidy
        await self._contain(self._actor.cleanup)

    async def _end_jobs(self) -> None:
        assert self._actor
        jobs = list(self.ref._jobs)
        for job in jobs:
            if not job._finish:
                job.cancel()
        self._actor.stopping()
        for job in jobs:
            await job._over.wait()

    def handle(self, content: Message | Request[Any], reply: Reply[Any] | None) -> None:
        assert self._actor
        if (name := self._actor._handlers.get(type(content))) is None:
            raise TypeError(f"{self.ref.path} has no handler for {type(content).__name__}")
        handler = getattr(self._actor, name)
        if reply is None:
            handler(content)
        elif reply.wanted:
            try:
                handler(content, reply)
            except self._actor.refusals as refusal:
                reply.fail(refusal)

    def announce(self, callback: Callable[[], object]) -> None:
        """Queue a handler that belongs to this life, and so means nothing to the next."""

        def run_if_alive() -> None:
            if not self._serving.cancel_called:
                callback()

        if not self._serving.cancel_called:
            self.ref._mailbox.announce(run_if_alive)

    def spawn(
        self,
        name: str,
        factory: Callable[[], Actor],
        policy: Policy,
        exited: Callable[[Exit], None] | None,
    ) -> Ref:
        child = Ref(name, policy, self.ref)

        async def run_child() -> None:
            try:
                await supervise(child, factory, self)
            finally:
                del self.ref._children[child]
            ending = child.exit
            assert ending
            if ending.error and policy.escalate and not child._stop_requested:
                self._crash(GaveUp(child.path, ending.error))
            elif exited:
                self.announce(partial(exited, ending))

        self.ref._children[child] = None
        self._nursery.start_soon(run_child, name=child.path)
        if self._serving.cancel_called:
            child.stop()
        return child

    def launch(
        self,
        job: Job,
        work: Callable[[], Awaitable[T]],
        done: Callable[[T], object] | None,
        failed: Callable[[Any], object] | None,
    ) -> None:
        assert self._actor
        refusals = self._actor.refusals

        def report(callback: Callable[[Any], object], result: object) -> None:
            self.announce(lambda: None if job.cancelled else callback(result))

        async def run_job() -> None:
            try:
                with job._scope:
                    await trio.lowlevel.checkpoint_if_cancelled()
                    result = await work()
                    if done:
                        report(done, result)
            except Exception as raised:  # noqa: BLE001 - as in _contain
                error = ungrouped(raised)
                if failed and isinstance(error, refusals):
                    report(failed, error)
                else:
                    self._crash(error)
            finally:
                del self.ref._jobs[job]
                job._over.set()

        self.ref._jobs[job] = None
        self._nursery.start_soon(run_job, name=f"{self.ref.path}: {job.name or 'timer'}")
        if self._serving.cancel_called:
            job.cancel()
