"""The other machine, if any, for which the current task works."""

from contextvars import ContextVar
from pathlib import Path
from typing import Protocol

from sim_mcp.base.errors import Code, Failure


class RemoteCaller(Protocol):
    machine: str

    def may_have_given_up(self) -> bool:
        """Whether it may have told its agent `unknown`, after which no input must begin."""

    def has_sent(self, path: Path) -> bool:
        """Whether this is where the call's copy of one of the caller's files goes."""

    async def fetch(self) -> None:
        """Bring those copies up to date with what the caller has sent last."""


remote_caller = ContextVar[RemoteCaller | None]("remote_caller", default=None)
"""Set in the task of a forwarded call, and in the operations that it asks for."""


def calling_machine() -> str | None:
    caller = remote_caller.get()
    return caller.machine if caller else None


def refuse_if_remote(what: str) -> None:
    if remote_caller.get():
        message = f"A Mac lends only its simulators, so another machine cannot use {what}."
        raise Failure(Code.NOT_LENT, message, outcome="refused")


async def fetch_inputs() -> None:
    """Wait for a forwarded call's files. For a tool that declares `fetches_inputs`."""
    if caller := remote_caller.get():
        await caller.fetch()
