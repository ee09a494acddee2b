"""Whether a reply has reached its caller, for whatever must be told again if it has not."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

current_delivery: ContextVar["Delivery | None"] = ContextVar("current_delivery", default=None)
"""That of the call which this task serves. None if its caller is the daemon itself."""


class Delivery:
    """The way of one reply to its caller. It ends once: the reply has arrived, or it is lost."""

    def __init__(self) -> None:
        self._has_arrived: bool | None = None
        self._listeners: list[Callable[[bool], None]] = []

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
