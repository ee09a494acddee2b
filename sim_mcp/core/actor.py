"""What all the daemon's actors have in common."""

import time
from typing import TypeVar

import trio

from actors import Actor, ActorGone, MailboxFull, Ref, Request
from sim_mcp.base.errors import Failure
from sim_mcp.core.model.records import Moment

T = TypeVar("T")

PATIENCE = 28
"""How long a call waits by default, in seconds, so that it is answered within 30."""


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
        raise Failure("busy", message, outcome="refused") from error
    except ActorGone as error:
        raise interrupted(error) from error


def interrupted(error: ActorGone) -> Failure:
    step = "Check what the call did before repeating it." if error.taken else "Try again."
    return Failure(
        "interrupted",
        f"The call was cut short, as {error}. {step}",
        outcome="unknown" if error.taken else "refused",
    )
