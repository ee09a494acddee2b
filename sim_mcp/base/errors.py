"""The one kind of error that callers are meant to see. Any other exception is a bug."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any


class Failure(Exception):
    """A refusal, or a fault outside the daemon.

    `code` is a stable word for programs. The message gives the cause and the next step.
    `details` become further fields of the reply.
    """

    def __init__(self, code: str, message: str, **details: Any) -> None:
        super().__init__(message)
        self.code = code
        self.details = details

    def with_details(self, **details: Any) -> "Failure":
        return Failure(self.code, str(self), **(self.details | details))


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A sentence to append that names the choice nearest to `word`, or nothing."""
    by_folded = {choice.casefold(): choice for choice in choices}
    nearest = get_close_matches(word[:100].casefold(), by_folded, n=1, cutoff=0.5)
    return f" Did you mean {by_folded[nearest[0]]}?" if nearest else ""
