"""The one kind of error that callers are meant to see. Any other exception is a bug."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from enum import StrEnum, auto
from typing import Any, Literal

Outcome = Literal["done", "refused", "unknown"]
"""What became of an action: it took effect, nothing was sent, or nobody can tell."""


class Code(StrEnum):
    """The codes that the code acts on. One that a single package compares is named there."""

    ATTACH_FAILED = auto()
    BAD_SETTINGS = auto()
    BUSY = auto()
    CANNOT_START = auto()
    COVERED = auto()
    CREATE_FAILED = auto()
    DISABLED = auto()
    FEATURES_OFF = auto()
    INTERNAL = auto()
    INTERRUPTED = auto()
    INVALID_ARGUMENT = auto()
    LOCKED = auto()
    LOW_DISK = auto()
    MISSING_PROGRAM = auto()
    NO_MATCH = auto()
    NO_RUNNER = auto()
    NOT_AUTHORISED = auto()
    NOT_BOOTED = auto()
    NOT_FOUND = auto()
    NOT_LENT = auto()
    NOT_TRUSTED = auto()
    NOTHING_TO_RESUME = auto()
    RUNNER_FAILED = auto()
    SCREEN_NOT_READY = auto()
    SIMCTL_FAILED = auto()
    STALE_REF = auto()
    STILL_RUNNING = auto()
    TIMEOUT = auto()
    TOO_LARGE = auto()
    UNMET = auto()
    UNREACHABLE = auto()


class Failure(Exception):
    """A refusal, or a fault outside the daemon.

    `code` is a stable word for programs. The message gives the cause and the next step.
    `details` become further fields of the reply.
    """

    def __init__(
        self, code: str, message: str, *, outcome: Outcome | None = None, **details: Any
    ) -> None:
        super().__init__(message)
        self.code = code
        self.outcome = outcome
        self.details = details

    def with_details(self, *, outcome: Outcome | None = None, **details: Any) -> "Failure":
        return Failure(
            self.code, str(self), outcome=outcome or self.outcome, **(self.details | details)
        )

    @property
    def fields(self) -> dict[str, Any]:
        """The failure as a reply, without the fields that are None."""
        said = {"ok": False, "code": self.code, "error": str(self), "outcome": self.outcome}
        return {name: value for name, value in (said | self.details).items() if value is not None}


@contextmanager
def failing_on_os_errors() -> Iterator[None]:
    """Make an error of the system the failure of one call, and not the crash of an actor."""
    error: BaseException | None = None
    try:
        yield
    except* OSError as group:
        logging.getLogger(__name__).warning("a call failed", exc_info=group)
        error = group
    # Before Python 3.11.4, what `except*` raises comes out wrapped in a group.
    while isinstance(error, ExceptionGroup):
        error = error.exceptions[0]
    if getattr(error, "filename", None):
        raise Failure("storage", f"{error}. Mend that, then try again.") from error
    if error:
        message = f"The system refused: {error!r}. Try again; `sim-mcp logs` has the details."
        raise Failure("system_error", message) from error


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A sentence to append that names the choice nearest to `word`, or nothing."""
    by_folded = {choice.casefold(): choice for choice in choices}
    nearest = get_close_matches(word[:100].casefold(), by_folded, n=1, cutoff=0.5)
    return f" Did you mean {by_folded[nearest[0]]}?" if nearest else ""
