"""A session's breakpoints.

The adapter takes all of one file's breakpoints, or all function breakpoints, at once, and answers
in an order of its own. So each change resends its group and adds at most one: the answer with an
id not seen before is then the new one's.
"""

from dataclasses import dataclass
from typing import Any

import trio

from sim_mcp.base.errors import Code, Failure, suggestion
from sim_mcp.features.debugger.lldb_dap import Adapter
from sim_mcp.features.debugger.model.bodies import Body, ExceptionFilter, Placement, Placements
from sim_mcp.features.debugger.model.breakpoints import MAX_BREAKPOINTS, BreakpointSpec
from sim_mcp.features.debugger.model.wire import DEBUGGER_REFUSED


@dataclass
class Breakpoint:
    id: int
    spec: BreakpointSpec
    placement: Placement

    def fields(self) -> dict[str, Any]:
        spec, placed = self.spec, self.placement
        line = (placed.verified and placed.line) or spec.line
        where = {"function": spec.function} if spec.function else {"file": spec.file, "line": line}
        conditions = {"condition": spec.condition, "hit_condition": spec.hit_condition}
        given = {name: text for name, text in conditions.items() if text}
        return {"id": self.id, **where, **given, "verified": placed.verified}


class Breakpoints:
    def __init__(self) -> None:
        self.by_id: dict[int, Breakpoint] = {}
        self.filters: list[ExceptionFilter] = []
        self.exceptions: list[str] = []
        self._changing = trio.Lock()

    def at(self, spec: BreakpointSpec) -> Breakpoint | None:
        return next((each for each in self.by_id.values() if each.spec.place == spec.place), None)

    async def add(self, adapter: Adapter, spec: BreakpointSpec) -> Breakpoint:
        """Set a breakpoint, and replace any in the same place."""
        async with self._changing:
            if (former := self.at(spec)) and former.spec == spec:
                return former
            if former:
                # Updated in place, it would keep a hit count that was meant for its old self.
                await self._remove(adapter, former)
            if len(self.by_id) >= MAX_BREAKPOINTS:
                message = f"A session takes {MAX_BREAKPOINTS} breakpoints. Delete some first."
                raise Failure(Code.TOO_LARGE, message, outcome="refused")
            placements = await self._send(adapter, spec.file, [*self._group(spec.file), spec])
            placed = next((each for each in placements if each.id not in self.by_id), None)
            if not placed or placed.id is None:
                raise Failure(DEBUGGER_REFUSED, "lldb made no breakpoint there. Check the place.")
            self.by_id[placed.id] = added = Breakpoint(placed.id, spec, placed)
            return added

    async def delete(self, adapter: Adapter, ids: list[int]) -> None:
        async with self._changing:
            if unknown := [number for number in ids if number not in self.by_id]:
                known = ", ".join(map(str, self.by_id)) or "none"
                message = f"There is no breakpoint {unknown[0]}. The ids are: {known}."
                raise Failure("unknown_breakpoint", message, outcome="refused")
            for number in dict.fromkeys(ids):
                await self._remove(adapter, self.by_id[number])

    async def catch(self, adapter: Adapter, names: list[str]) -> None:
        """Stop at these kinds of exception, and no others."""
        offered = [each.filter for each in self.filters]
        # The adapter would accept any name.
        for name in names:
            if name not in offered:
                message = f"`exception` has {name[:50]!r}.{suggestion(name, offered)}"
                choices = f" This lldb offers: {', '.join(offered) or 'none'}."
                raise Failure("invalid_argument", message + choices, outcome="refused")
        await adapter.request("setExceptionBreakpoints", {"filters": names}, Body)
        self.exceptions = names

    def moved(self, placement: Placement) -> None:
        # As when the library that holds its line is loaded.
        if placement.id in self.by_id:
            self.by_id[placement.id].placement = placement

    def _group(self, file: str | None) -> list[BreakpointSpec]:
        return [each.spec for each in self.by_id.values() if each.spec.file == file]

    async def _remove(self, adapter: Adapter, doomed: Breakpoint) -> None:
        file = doomed.spec.file
        await self._send(adapter, file, [w for w in self._group(file) if w != doomed.spec])
        del self.by_id[doomed.id]

    async def _send(
        self, adapter: Adapter, file: str | None, group: list[BreakpointSpec]
    ) -> list[Placement]:
        arguments: dict[str, Any] = {"breakpoints": [spec.for_adapter() for spec in group]}
        if file:
            arguments["source"] = {"path": file}
        command = "setBreakpoints" if file else "setFunctionBreakpoints"
        return (await adapter.request(command, arguments, Placements)).breakpoints
