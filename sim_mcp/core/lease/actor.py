"""One lease's actor. Everything that its holder does to the device is a job of this actor.

Inputs run one at a time, in order of arrival. One that has begun runs to its end even if its
caller leaves, and one that has not is dropped. Reads run beside them, and end with their caller.
"""

import time
from collections.abc import Awaitable, Callable, Hashable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

import trio

from actors import Job, Reply, Request, answers
from sim_mcp.base.actions import Action
from sim_mcp.base.errors import Failure
from sim_mcp.core.actor import PATIENCE, DaemonActor
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.lease.context import LeaseContext
from sim_mcp.core.lease.live import LiveLease
from sim_mcp.core.pool.messages import Rescan
from sim_mcp.features.proxy import actor as proxy

T = TypeVar("T")

MAX_OPEN_CALLS = 128


class Perform(Request[T], kw_only=True):
    action: Action
    work: Callable[[LeaseContext], Awaitable[T]]
    is_input: bool
    patience: float = PATIENCE
    """After this long the caller is answered with `still_running`, or `busy` if not yet begun."""
    key: Hashable = None
    """A request with the key of work under way joins it. Such work outlasts its callers."""


@dataclass(eq=False)
class _Task:
    request: Perform[Any]
    timers: dict[Reply[Any], Job] = field(default_factory=dict)
    """One for each caller who is waiting."""
    job: Job | None = None


class LeaseActor(DaemonActor):
    def __init__(self, daemon: Daemon, live: LiveLease) -> None:
        self._context = LeaseContext(daemon, live, self)
        self._tasks: list[_Task] = []

    async def start(self) -> None:
        ticket = self._context.live.record.ticket
        self.show(f"{ticket.client}: {ticket.task}" if ticket.task else ticket.client)
        await proxy.resume(self._context)

    @answers(Perform)
    def _perform(self, request: Perform[Any], reply: Reply[Any]) -> None:
        same = (t for t in self._tasks if request.key and t.request.key == request.key)
        if not (task := next(same, None)):
            if len(self._tasks) >= MAX_OPEN_CALLS:
                message = f"This lease has {MAX_OPEN_CALLS} calls open. Wait for their answers."
                raise Failure("busy", message, outcome="refused")
            self._tasks.append(task := _Task(request))
        task.timers[reply] = self.after(request.patience, partial(self._overdue, task, reply))
        self.if_abandoned(reply, partial(self._part, task, reply))
        self._advance()

    def _advance(self) -> None:
        next_input = next((task for task in self._tasks if task.request.is_input), None)
        for task in self._tasks:
            if not task.job and (task is next_input or not task.request.is_input):
                task.job = self.job(
                    task.request.action.tool,
                    partial(self._run, task.request),
                    done=partial(self._succeeded, task),
                    failed=partial(self._failed, task),
                    expected=task.request.patience,
                )

    async def _run(self, request: Perform[T]) -> T:
        live, action, began = self._context.live, request.action, trio.current_time()
        action.t, action.error = round(time.time() * 1000), "interrupted"
        try:
            with live.in_use():
                result = await request.work(self._context)
        except Failure as failure:
            action.error = failure.code
            raise
        else:
            action.error = None
            return result
        finally:
            action.ms = round((trio.current_time() - began) * 1000)
            live.actions.add(action)

    def _succeeded(self, task: _Task, result: object) -> None:
        for reply in self._retire(task):
            reply.send(result)

    def _failed(self, task: _Task, failure: Failure) -> None:
        if failure.code in ("not_booted", "unreachable"):
            self._context.daemon.pool.signal(Rescan(self._context.live.record.kind))
        if task.request.is_input:
            failure.details.setdefault("outcome", "unknown")
        for reply in self._retire(task):
            reply.fail(failure.with_details())

    def _overdue(self, task: _Task, reply: Reply[Any]) -> None:
        tool, waited = task.request.action.tool, f"{task.request.patience:g} s"
        if not task.job:
            ahead = next(t.request.action.tool for t in self._tasks if t.request.is_input)
            message = f"{tool} was not sent: it waited {waited} behind {ahead}. Try again."
            reply.fail(Failure("busy", message, outcome="refused"))
        elif task.request.is_input or task.request.key:
            message = f"{tool} is still running after {waited}. lease_actions will show its end."
            reply.fail(Failure("still_running", message, outcome="unknown"))
        else:
            reply.fail(Failure("timeout", f"{tool} got no answer in {waited}. Try again."))
        self._part(task, reply)

    def _part(self, task: _Task, reply: Reply[Any]) -> None:
        """One caller no longer waits."""
        if task not in self._tasks or not (timer := task.timers.pop(reply, None)):
            return
        timer.cancel()
        if task.timers or (task.job and (task.request.is_input or task.request.key)):
            return
        if task.job:
            task.job.cancel()
        self._retire(task)

    def _retire(self, task: _Task) -> list[Reply[Any]]:
        self._tasks.remove(task)
        for timer in task.timers.values():
            timer.cancel()
        self._advance()
        return list(task.timers)
