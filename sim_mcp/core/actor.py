"""What all the daemon's actors have in common."""

import time
from collections.abc import Callable
from enum import IntEnum
from typing import TypeVar

import trio

from actors import Actor, ActorGone, MailboxFull, Policy, Ref, Request
from sim_mcp.base.errors import Code, Failure
from sim_mcp.core.model.records import Moment

T = TypeVar("T")

PATIENCE = 28
"""How long a call waits by default, in seconds, so that it is answered within 30."""

HELPER = Policy(escalate=False)


class StopOrder(IntEnum):
    """When each child of the root stops, so that none outlasts what it uses."""

    FIRST = 0
    BEFORE_POOL = 1
    POOL = 2
    AFTER_POOL = 3
    STORE = 4
    LAST = 5


class DaemonActor(Actor):
    refusals = (Failure,)


def now() -> Moment:
    return Moment(trio.current_time(), time.time())


async def ask(actor: Ref, request: Request[T]) -> T:
    """Ask, with the kernel's errors put into words for a caller."""
    try:
        return await actor.ask(request)
    except MailboxFull as error:
        message = f"The daemon is overloaded: {error}. Try again shortly."
        raise Failure(Code.BUSY, message, outcome="refused") from error
    except ActorGone as error:
        raise interrupted(error) from error


def interrupted(error: ActorGone) -> Failure:
    step = "Check what the call did before repeating it." if error.taken else "Try again."
    return Failure(
        Code.INTERRUPTED,
        f"The call was cut short, as {error}. {step}",
        outcome="unknown" if error.taken else "refused",
    )


class Helpers:
    """An actor's long-lived children, by name. They stop when it does."""

    def __init__(self, owner: Actor) -> None:
        self._owner = owner
        self._by_name: dict[str, Ref] = {}

    def find(self, name: str) -> Ref | None:
        helper = self._by_name.get(name)
        return helper if helper and not helper.exit else None

    def ensure(self, name: str, factory: Callable[[], Actor], policy: Policy = HELPER) -> Ref:
        if not self.find(name):
            self._by_name[name] = self._owner.spawn(name, factory, policy)
        return self._by_name[name]

    def retire(self, name: str) -> None:
        """Stop a helper without waiting. Its name is free at once."""
        if helper := self._by_name.pop(name, None):
            helper.stop()

    async def stop(self, name: str) -> bool:
        """Stop a helper, and return whether there was one."""
        if helper := self.find(name):
            helper.stop()
            await helper.exited()
        return helper is not None
