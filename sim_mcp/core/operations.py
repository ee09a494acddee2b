"""Operations: work that an actor does for callers, and that may outlast their calls.

Inputs run one at a time, in order of arrival. One that has begun runs to its end even if its
caller leaves, and one that has not is dropped. Reads run beside them, and end with their caller.
Another machine's leaving shows late, so its input begins only while it is known to wait.

Work that is `Lasting` goes on when a caller's time is up. The caller is told its id and progress,
and a repeat of the call joins it, or collects its result. A result counts as collected only once
it has reached a caller.
"""

import secrets
import time
from collections.abc import Awaitable, Callable, Hashable
from contextvars import ContextVar
from functools import partial
from typing import Any, TypeVar

import trio
from msgspec import Struct, field
from msgspec.structs import replace

from actors import Job, Reply, Request, answers
from sim_mcp.base.actions import Action
from sim_mcp.base.errors import Code, Failure, failing_on_os_errors
from sim_mcp.core.actor import PATIENCE, DaemonActor
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.delivery import Delivery, current_delivery
from sim_mcp.core.record.log import ToolCall, current_call
from sim_mcp.core.remote import RemoteCaller, remote_caller

T = TypeVar("T")
Listener = Callable[[str], None]

MAX_OPEN_CALLS = 128
KEPT_SECONDS = 600
"""After this long, the same call is taken for a new request."""
RECHECK_SECONDS = 0.1
"""How often an input that is held for a silent machine is looked at again."""

progress_listener: ContextVar[Listener | None] = ContextVar("progress_listener", default=None)
"""Set in a caller's task, to hear the progress of whatever it waits for."""
_running: ContextVar["Operation"] = ContextVar("operation")


class Lasting(Struct, frozen=True):
    """The terms on which work outlasts its call."""

    key: Hashable
    """Requests with equal keys mean the same work."""
    status: str
    """One word for what it is doing, such as "installing"."""
    survives_callers: bool = False
    """Whether it goes on if its callers leave before any was told to repeat the call."""
    outdated_by_input: bool = False
    """Whether a repeat that follows a later input is new work."""
    still_holds: Callable[[Any], Awaitable[bool]] | None = None
    """Tests a kept result, in the repeat's own turn. If that fails, the work is done again."""


class Perform(Request[T], kw_only=True):
    action: Action
    work: Callable[[Any], Awaitable[T]]
    """Given the `LeaseContext`, or without a lease the `Daemon`."""
    is_input: bool = False
    patience: float = PATIENCE
    """After this long the caller is answered with `still_running`, or `busy` if not yet begun."""
    lasting: Lasting | None = None
    listener: Listener | None = field(default_factory=progress_listener.get)
    caller: RemoteCaller | None = field(default_factory=remote_caller.get)
    call: ToolCall | None = field(default_factory=current_call.get)
    delivery: Delivery | None = field(default_factory=current_delivery.get)


class Operation:
    """One piece of work, from its request until its result has reached a caller."""

    def __init__(self, request: Perform[Any]) -> None:
        self.id = f"op_{secrets.token_hex(8)}" if request.lasting else ""
        self.request = request
        self.asked_at = time.time()
        self.key = request.lasting and request.lasting.key
        """None once no repeat may join it."""
        self.is_outdated_by_input = bool(request.lasting and request.lasting.outdated_by_input)
        # Two installs that are polled in turn must not start each other again for ever.
        self.outdates_others = request.is_input and not request.lasting
        self.is_promised = False
        """Whether a caller was told to repeat the call."""
        self.progress: str | None = None
        self.waiters: dict[Reply[Any], tuple[Job, Perform[Any]]] = {}
        self.on_news: Callable[[dict[str, Any]], None] | None = None
        """Hears what its result is to tell for the first and only time."""
        self.delivery = Delivery()
        """Whether its result has reached a caller's client."""
        self.job: Job | None = None
        self.must_finish = request.is_input or bool(
            request.lasting and request.lasting.survives_callers
        )
        self.scope = trio.CancelScope()
        self.ended = trio.Event()

    @property
    def may_be_unwanted(self) -> bool:
        callers = (request.caller for _, request in self.waiters.values())
        return all(caller and caller.may_have_given_up() for caller in callers)

    async def work(self, context: object) -> Any:
        _running.set(self)
        current_delivery.set(self.delivery)
        remote_caller.set(self.request.caller)
        with self.scope, failing_on_os_errors():
            return await self.request.work(context)
        raise Failure("cancelled", f"{self.request.action.tool} was cancelled with queue_cancel.")

    async def cancel(self) -> None:
        """Stop the work, and return once its processes have gone. Its callers get `cancelled`."""
        self.key = None
        self.scope.cancel()
        await self.ended.wait()


def report_progress(text: str) -> None:
    """Say how far the operation that this task belongs to has come."""
    if operation := _running.get(None):
        operation.progress = text
        for _, request in operation.waiters.values():
            if request.listener:
                request.listener(text)


def note_news(fields: dict[str, Any]) -> dict[str, Any]:
    """Mark fields as news that must not be lost if this operation's result reaches nobody."""
    if fields and (operation := _running.get(None)) and operation.on_news:
        operation.on_news(fields)
    return fields


class OperationActor(DaemonActor):
    """An actor that runs operations. One beside the pool serves the calls that need no lease."""

    def __init__(self, daemon: Daemon) -> None:
        self._daemon = daemon
        self._open: list[Operation] = []
        self._uncollected: dict[Hashable, tuple[Operation, float, object]] = {}

    async def run(self, operation: Operation) -> Any:
        return await operation.work(self._daemon)

    @answers(Perform)
    def _perform(self, request: Perform[Any], reply: Reply[Any]) -> None:
        key, oldest = request.lasting and request.lasting.key, trio.current_time() - KEPT_SECONDS
        self._uncollected = {
            each: kept
            for each, kept in self._uncollected.items()
            if kept[0].key and kept[1] > oldest
        }
        if key in self._uncollected:
            result = self._uncollected.pop(key)[2]
            test = request.lasting and request.lasting.still_holds
            if not test or isinstance(result, Failure):
                _deliver(reply, result)
                return
            request = replace(request, work=partial(_unless_kept, result, test, request.work))
        operation = self._joinable(key) or self._add(request)
        timer = self.after(request.patience, partial(self._overdue, operation, reply))
        operation.waiters[reply] = timer, request
        self.if_abandoned(reply, partial(self._part, operation, reply))
        self._advance()

    def _joinable(self, key: Hashable) -> Operation | None:
        is_overtaken = False
        for operation in reversed(self._open):
            if key and operation.key == key:
                return None if is_overtaken and operation.is_outdated_by_input else operation
            is_overtaken |= operation.outdates_others and not operation.job
        return None

    def _add(self, request: Perform[Any]) -> Operation:
        if len(self._open) >= MAX_OPEN_CALLS:
            message = f"{MAX_OPEN_CALLS} calls are open already. Wait for their answers."
            raise Failure(Code.BUSY, message, outcome="refused")
        self._open.append(operation := Operation(request))
        return operation

    def _advance(self) -> None:
        next_input = next((each for each in self._open if each.request.is_input), None)
        if next_input and not next_input.job and next_input.may_be_unwanted:
            next_input = None
            self.after(RECHECK_SECONDS, self._advance)
        for operation in self._open:
            if not operation.job and (operation is next_input or not operation.request.is_input):
                if operation.outdates_others:
                    self._outdate_those_begun()
                if operation.id:
                    self._daemon.operations[operation.id] = operation
                operation.job = self.job(
                    operation.request.action.tool,
                    partial(self.run, operation),
                    done=partial(self._ended, operation),
                    failed=partial(self._ended, operation),
                    expected=None if operation.id else operation.request.patience,
                )

    def _outdate_those_begun(self) -> None:
        for earlier in (*self._open, *(kept[0] for kept in self._uncollected.values())):
            if earlier.job and earlier.is_outdated_by_input:
                earlier.key = None

    def _ended(self, operation: Operation, result: object) -> None:
        if isinstance(result, Failure) and operation.request.is_input:
            result.outcome = result.outcome or "unknown"
        waiters = operation.waiters.items()
        answered = [request for reply, (_, request) in waiters if _deliver(reply, result)]
        # A failure that nobody was promised may have been mended by the time of a repeat.
        is_wanted = operation.is_promised or (
            operation.must_finish and not isinstance(result, Failure)
        )
        if operation.key and is_wanted and not answered:
            self._uncollected[operation.key] = operation, trio.current_time(), result
        is_told = answered and not operation.scope.cancel_called
        self._retire(operation, told_to=answered[0] if is_told else None)

    def _overdue(self, operation: Operation, reply: Reply[Any]) -> None:
        request = operation.request
        tool, waited = request.action.tool, f"{request.patience:g} s"
        if not operation.job:
            ahead = next(each.request.action.tool for each in self._open if each.request.is_input)
            message = f"{tool} was not sent: it waited {waited} behind {ahead}. Try again."
            reply.fail(Failure(Code.BUSY, message, outcome="refused"))
        elif request.lasting:
            fields = {"status": request.lasting.status, "progress": operation.progress}
            note = "Repeat the call to get the result."
            operation.is_promised |= reply.send(
                fields | {"operation_id": operation.id, "note": note}
            )
        elif request.is_input:
            message = f"{tool} is still running after {waited}. lease_actions will show its end."
            reply.fail(Failure(Code.STILL_RUNNING, message, outcome="unknown"))
        else:
            reply.fail(Failure(Code.TIMEOUT, f"{tool} got no answer in {waited}. Try again."))
        self._part(operation, reply)

    def _part(self, operation: Operation, reply: Reply[Any]) -> None:
        """Forget a caller who no longer waits, and the work too if nobody needs it."""
        if operation not in self._open or not (waiter := operation.waiters.pop(reply, None)):
            return
        waiter[0].cancel()
        if operation.waiters or (
            operation.job and (operation.must_finish or operation.is_promised)
        ):
            return
        if operation.job:
            operation.job.cancel()
        self._retire(operation)

    def _retire(self, operation: Operation, told_to: Perform[Any] | None = None) -> None:
        self._open.remove(operation)
        self._forget(operation, told_to)
        for timer, _ in operation.waiters.values():
            timer.cancel()
        self._advance()

    def _forget(self, operation: Operation, told_to: Perform[Any] | None = None) -> None:
        self._daemon.operations.pop(operation.id, None)
        if told_to and told_to.delivery:
            operation.delivery.join(told_to.delivery)
        else:
            operation.delivery.end(has_arrived=bool(told_to))
        operation.ended.set()

    async def cleanup(self) -> None:
        for operation in self._open:
            self._forget(operation)


async def _unless_kept(
    result: T,
    still_holds: Callable[[T], Awaitable[bool]],
    work: Callable[[Any], Awaitable[T]],
    context: object,
) -> T:
    return result if await still_holds(result) else await work(context)


def _deliver(reply: Reply[Any], result: object) -> bool:
    # Each caller raises a failure of its own, as raising one changes it.
    return reply.fail(result.with_details()) if isinstance(result, Failure) else reply.send(result)
