"""The one place where an action's reply learns what else the action caused.

Whatever watches a lease's app (for crashes, breakpoints, log errors, failed requests) joins
`Witnesses` under a name, and every action then carries its report.
"""

from typing import Any

import trio

from sim_mcp.base.errors import Failure


class Witness:
    def obstacle(self) -> Failure | None:
        """Why the app cannot be driven or read now, if it cannot."""
        return None

    async def obstructed(self) -> None:
        """Return once waiting for the screen has become pointless, as at a breakpoint."""
        await trio.sleep_forever()

    async def report(self) -> dict[str, Any]:
        """Fields for the reply, about what is new since the last report. It must be quick."""
        return {}


class Witnesses:
    def __init__(self) -> None:
        self._by_name: dict[str, Witness] = {}

    def add(self, name: str, witness: Witness) -> None:
        self._by_name[name] = witness

    def remove(self, name: str) -> None:
        self._by_name.pop(name, None)

    def check(self) -> None:
        """Raise the first obstacle."""
        for witness in self._by_name.values():
            if obstacle := witness.obstacle():
                raise obstacle

    async def obstructed(self) -> None:
        async def relay(witness: Witness) -> None:
            await witness.obstructed()
            nursery.cancel_scope.cancel()

        async with trio.open_nursery() as nursery:
            for witness in self._by_name.values():
                nursery.start_soon(relay, witness)
            await trio.sleep_forever()

    async def report(self) -> dict[str, Any]:
        fields: dict[str, Any] = {}
        for witness in list(self._by_name.values()):
            fields |= await witness.report()
        return fields
