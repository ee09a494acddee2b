"""Whether a reply has reached its caller, for whatever must be told again if it has not."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

current_delivery: ContextVar["Delivery | None"] = ContextVar("current_delivery", default=None)
"""That of the call or operation which this task serves. None if the daemon itself is the caller."""


class Delivery:
    """The way of one reply to its caller. It ends once: the reply has arrived, or it is lost."""

    def __init__(self) -> None:
        self._has_arrived: bool | None = None
        self._listeners: list[Callable[[bool], None]] = []
        self._whole: Delivery | None = None

    @property
    def is_awaited(self) -> bool:
        return bool(self._listeners)

    def join(self, whole: "Delivery") -> None:
        """Become a part of another reply, and end as that does."""
        self._whole = whole
        whole.on_end(self.end)

    def is_part_of(self, whole: "Delivery") -> bool:
        return self is whole or bool(self._whole and self._whole.is_part_of(whole))

    def on_end(self, listener: Callable[[bool], None]) -> None:
        """Have `listener` told whether the reply arrived, at once if that is known."""
        if self._has_arrived is None:
            self._listeners.append(listener)
        else:
            listener(self._has_arrived)

    def end(self, has_arrived: bool) -> None:
        if self._has_arrived is None:
            self._has_arrived = has_arrived
            while self._listeners:
                self._listeners.pop(0)(has_arrived)


@contextmanager
def open_delivery() -> Iterator[Delivery]:
    """A delivery whose reply is lost, unless the block ends it otherwise."""
    delivery = Delivery()
    try:
        yield delivery
    finally:
        delivery.end(has_arrived=False)
