"""The only place that touches trio's private scheduling switches."""

from math import inf
from unittest.mock import patch

import trio
from trio._core import _run


class LeapingClock(trio.abc.Clock):
    """Trio asks how long to sleep only when no task can run, and with no I/O nothing else will.

    It takes half the turns of the event loop that `MockClock` takes to the same end.
    """

    now = 0.0

    def start_clock(self):
        pass

    def current_time(self):
        return self.now

    def deadline_to_sleep_time(self, deadline):
        if deadline == inf:
            return 1  # Trio's own last steps go through a socket.
        self.now = max(self.now, deadline)
        return 0


async def _without_a_thread(function, *args, **options):
    """A real thread would finish at a moment that no seed fixes."""
    await trio.lowlevel.checkpoint()
    return function(*args)


def run_seeded(seed, main):
    """Run on a virtual clock, with an order of tasks that depends on the seed alone."""
    _run._r.seed(seed)
    with (
        patch.object(_run, "_ALLOW_DETERMINISTIC_SCHEDULING", True),
        patch.object(trio.to_thread, "run_sync", _without_a_thread),
    ):
        return trio.run(main, clock=LeapingClock())
