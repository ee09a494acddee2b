"""A lease's breakpoints as one adapter has them.

The adapter takes all of one file's breakpoints, or all function breakpoints, at once, and answers
in an order of its own. So each change resends its group and adds at most one: the answer with an
id not seen before is then the new one's.
"""

from typing import Any

import trio

from sim_mcp.features.debugger.lldb_dap import Adapter
from sim_mcp.features.debugger.model.bodies import Body, Placement, Placements
from sim_mcp.features.debugger.model.breakpoints import BreakpointList, BreakpointSpec


class PlacedBreakpoints:
    def __init__(self, wanted: BreakpointList) -> None:
        self.placements: dict[int, Placement] = {}
        """By the lease's ids."""
        self.our_ids: dict[int, int] = {}
        """By the adapter's ids, those of deleted breakpoints included."""
        self.sent = BreakpointList()
        self._wanted = wanted
        self._changing = trio.Lock()

    @property
    def is_behind(self) -> bool:
        sent, wanted = self.sent, self._wanted
        return (sent.by_id, sent.exceptions) != (wanted.by_id, wanted.exceptions)

    async def catch_up(self, adapter: Adapter) -> None:
        """Make the adapter's breakpoints the lease's, however those change meanwhile."""
        sent, wanted = self.sent, self._wanted
        async with self._changing:
            while self.is_behind:
                if deleted := sent.by_id.keys() - wanted.by_id.keys():
                    await self._remove(adapter, min(deleted))
                elif added := wanted.by_id.keys() - sent.by_id.keys():
                    await self._add(adapter, min(added), wanted.by_id[min(added)])
                else:
                    names = wanted.exceptions
                    await adapter.request("setExceptionBreakpoints", {"filters": names}, Body)
                    sent.exceptions = names

    def moved(self, placement: Placement) -> None:
        # As when the library that holds its line is loaded.
        if placement.id in self.our_ids:
            self.placements[self.our_ids[placement.id]] = placement

    async def _add(self, adapter: Adapter, id: int, spec: BreakpointSpec) -> None:
        group = [each for each in self.sent.by_id.values() if each.file == spec.file]
        for placement in await _send(adapter, spec.file, [*group, spec]):
            if placement.id is not None and placement.id not in self.our_ids:
                self.our_ids[placement.id], self.placements[id] = id, placement
        self.sent.by_id[id] = spec

    async def _remove(self, adapter: Adapter, id: int) -> None:
        by_id, file = self.sent.by_id, self.sent.by_id[id].file
        await _send(adapter, file, [by_id[n] for n in by_id if by_id[n].file == file and n != id])
        del by_id[id]


async def _send(adapter: Adapter, file: str | None, group: list[BreakpointSpec]) -> list[Placement]:
    arguments: dict[str, Any] = {"breakpoints": [spec.for_adapter() for spec in group]}
    if file:
        arguments["source"] = {"path": file}
    command = "setBreakpoints" if file else "setFunctionBreakpoints"
    return (await adapter.request(command, arguments, Placements)).breakpoints
