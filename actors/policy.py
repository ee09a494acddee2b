"""How an actor is supervised, and how it ended."""

from msgspec import Struct


class Policy(Struct, frozen=True, kw_only=True):
    """Supervision, as data at the spawn site. Times are in seconds."""

    restarts: int = 3
    """How many crashes within `window` are answered with a restart."""
    window: float = 60
    backoff: float = 0.05
    """The pause before a restart. It doubles with each crash in the window."""
    escalate: bool = True
    """Whether one crash too many also crashes the parent."""
    stop_allowance: float = 5
    """How long a stop may take, children included, before what remains is cancelled."""
    stop_order: int = 0
    """Siblings stop from the lowest number up. Those with the same number stop together."""
    mailbox: int = 256


class Exit(Struct, frozen=True):
    error: Exception | None
    """The crash that ended the actor for good, if one did."""
    tidy: bool
    """Whether every cleanup, its children's too, ran to its end in the time allowed."""
