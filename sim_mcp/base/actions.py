"""One line of a lease's history."""

from msgspec import Struct


class Action(Struct, omit_defaults=True):
    """The work that it describes may fill it in while it runs. It must never hold a secret."""

    tool: str
    summary: str
    t: int = 0
    """When it began, in milliseconds since the epoch."""
    ms: int = 0
    error: str | None = None
    """The failure's code."""
    is_input: bool = False
    steps: list[str] = []
    """Batch steps that repeat its input."""
    refs: int = 0
    """How many refs the lease had issued, so that none is issued again after a restart."""
