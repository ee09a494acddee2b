"""App observers: the one place where an action's reply learns what else the action caused.

Whatever watches a lease's app (for crashes, breakpoints, log errors, failed requests) joins
`Observers` under a name, and every action then carries its report. If that reply reaches nobody,
the next one does.
"""

from collections.abc import Callable
from typing import Any

import trio

from sim_mcp.base.errors import Failure
from sim_mcp.core.operations import note_news


class AppObserver:
    """Something that watches a lease's app, and may block its input or add to its replies."""

    def blocker(self) -> Failure | None:
        """Why the app cannot be driven or read now, if it cannot."""
        return None

    async def check_input(self, pid: int | None) -> None:
        """Raise to refuse an input. `pid` has the screen, as far as that is known."""

    async def wait_until_blocked(self) -> None:
        """Return once waiting for the screen has become pointless, as at a breakpoint."""
        await trio.sleep_forever()

    async def report(self) -> dict[str, Any]:
        """Fields for the reply, about what is new since the last report. It must be quick."""
        return {}

    def to_keep(self, report: dict[str, Any]) -> dict[str, Any]:
        """What of a report may be written to disk, if its reply reaches nobody."""
        return report


class Observers:
    def __init__(self) -> None:
        self._by_name: dict[str, AppObserver] = {}

    def add(self, name: str, observer: AppObserver) -> None:
        self._by_name[name] = observer

    def remove(self, name: str) -> None:
        self._by_name.pop(name, None)

    def check(self) -> None:
        """Raise the first blocker."""
        for observer in self._by_name.values():
            if blocker := observer.blocker():
                raise blocker

    async def check_input(self, pid: int | None) -> None:
        for observer in list(self._by_name.values()):
            await observer.check_input(pid)
        self.check()

    async def wait_until_blocked(self) -> None:
        async def relay(observer: AppObserver) -> None:
            await observer.wait_until_blocked()
            nursery.cancel_scope.cancel()

        async with trio.open_nursery() as nursery:
            for observer in self._by_name.values():
                nursery.start_soon(relay, observer)
            await trio.sleep_forever()

    async def report(self, keep: Callable[[dict[str, Any]], object] = note_news) -> dict[str, Any]:
        """What is new. `keep` is given what may be stored of it, as soon as it is found."""
        fields: dict[str, Any] = {}
        for observer in list(self._by_name.values()):
            fields |= (report := await observer.report())
            keep(observer.to_keep(report))
        return fields
