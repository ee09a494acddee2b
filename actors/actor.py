"""The class that actors derive from."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

import trio

from actors.messages import Message, Reply, Request
from actors.policy import Exit, Policy
from actors.ref import Job, Ref

if TYPE_CHECKING:
    from actors.supervisor import Incarnation

T = TypeVar("T")
A = TypeVar("A", bound="Actor")
M = TypeVar("M", bound=Message)

Receiver = Callable[[A, M], None]
Answerer = Callable[[A, Any, Reply[T]], None]


def receives(kind: type[M]) -> Callable[[Receiver[A, M]], Receiver[A, M]]:
    """Mark a method as the handler of a message."""
    return partial(_mark, kind)


def answers(kind: type[Request[T]]) -> Callable[[Answerer[A, T]], Answerer[A, T]]:
    """Mark a method as the handler of a request. It may keep the reply and answer later."""
    return partial(_mark, kind)


def _mark(kind: type, handler: Any) -> Any:
    handler.handles = kind
    return handler


class Actor:
    """State, and the handlers that change it. Each restart makes a new instance.

    The methods that reach the kernel work from `start` on, not in `__init__`.
    """

    refusals: ClassVar[tuple[type[Exception], ...]] = ()
    """The errors that are an ordinary "no". They go to the asker, or to a job's `failed`.

    Any other error is a bug, and crashes the actor.
    """

    _handlers: ClassVar[dict[type, str]] = {}
    """By name, so that a subclass overrides a handler as it does any other method."""
    _life: "Incarnation"

    def __init_subclass__(cls) -> None:
        own = {m.handles: name for name, m in vars(cls).items() if hasattr(m, "handles")}
        cls._handlers = cls._handlers | own

    async def start(self) -> None:
        """Prepare. Mail waits until this returns, and a stop cancels it."""

    def stopping(self) -> None:
        """The first step of a stop or a crash: the moment to tell a finishing job to finish."""

    async def cleanup(self) -> None:
        """The last step of a stop or a crash, after jobs and children have ended."""

    @property
    def ref(self) -> Ref:
        return self._life.ref

    def show(self, activity: str) -> None:
        """Say in a few words what the actor is doing, for snapshots."""
        self.ref._activity = activity

    def spawn(
        self,
        name: str,
        factory: Callable[[], "Actor"],
        policy: Policy,
        *,
        exited: Callable[[Exit], None] | None = None,
    ) -> Ref:
        """Start a child. `exited` runs as a handler once the child has ended for good."""
        return self._life.spawn(name, factory, policy, exited)

    def job(
        self,
        name: str,
        work: Callable[[], Awaitable[T]],
        *,
        done: Callable[[T], object] | None = None,
        failed: Callable[[Any], object] | None = None,
        expected: float | None = None,
        finish: bool = False,
    ) -> Job:
        """Run slow work beside the handlers. `done` or `failed` then runs as a handler.

        `failed` gets a refusal; without it a refusal is a crash like any other error. `expected`
        is how long the work should take, for snapshots. A stop cancels the job, unless `finish`
        lets it run on within the stop allowance.
        """
        job = Job(name, expected, finish=finish)
        self._life.launch(job, work, done, failed)
        return job

    def after(self, seconds: float, callback: Callable[[], object]) -> Job:
        """Run `callback` as a handler, later."""
        return self.job("", partial(trio.sleep, max(seconds, 0)), done=lambda _: callback())

    def if_abandoned(self, reply: Reply[Any], callback: Callable[[], object]) -> None:
        """Run `callback` as a handler if the asker leaves unanswered."""
        reply._on_abandon = partial(self._life.announce, callback)

    def signal_parent(self, message: Message) -> None:
        """Send news up the tree. It is never refused, and never reaches a restarted parent."""
        parent = self._life.parent
        assert parent, "the root has no parent"
        parent.announce(partial(parent.handle, message, None))
