"""Breakpoints as their user asked for them."""

import re
from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from sim_mcp.base.errors import Code, Failure
from sim_mcp.features.debugger.model.bodies import Placement

MAX_BREAKPOINTS = 200


class BreakpointSpec(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The place of a breakpoint: a file and a line, or a function."""

    file: str | None = None
    line: int | None = None
    function: str | None = None
    condition: str | None = None
    hit_condition: str | None = None

    @property
    def place(self) -> tuple[str | None, int | None, str | None]:
        return self.file, self.line, self.function

    def __str__(self) -> str:
        return self.function or f"{self.file}:{self.line}"

    def for_adapter(self) -> dict[str, Any]:
        fields: dict[str, Any] = {"name": self.function} if self.function else {"line": self.line}
        if self.condition:
            fields["condition"] = self.condition
        if self.hit_condition:
            fields["hitCondition"] = str(first_stopping_hit(self.hit_condition))
        return fields


class BreakpointList(Struct):
    """A lease's breakpoints, which each of its debug sessions is given. No id is used twice."""

    by_id: dict[int, BreakpointSpec] = {}
    exceptions: list[str] = []
    last_id: int = 0

    def __bool__(self) -> bool:
        return bool(self.by_id or self.exceptions)

    def id_at(self, spec: BreakpointSpec) -> int | None:
        return next((id for id, each in self.by_id.items() if each.place == spec.place), None)

    def add(self, specs: Sequence[BreakpointSpec]) -> list[int]:
        """Add these, in place of any others in the same places, and return their ids."""
        by_place = {spec.place: spec for spec in specs}
        if len({spec.place for spec in self.by_id.values()}.union(by_place)) > MAX_BREAKPOINTS:
            message = f"A lease takes {MAX_BREAKPOINTS} breakpoints. Delete some first."
            raise Failure(Code.TOO_LARGE, message, outcome="refused")
        return [self._add(spec) for spec in by_place.values()]

    def _add(self, spec: BreakpointSpec) -> int:
        if former := self.id_at(spec):
            if self.by_id[former] == spec:
                return former
            # Updated in place, it would keep a hit count that was meant for its old self.
            del self.by_id[former]
        self.last_id += 1
        self.by_id[self.last_id] = spec
        return self.last_id

    def delete(self, ids: Sequence[int]) -> None:
        if unknown := [id for id in ids if id not in self.by_id]:
            known = ", ".join(map(str, self.by_id)) or "none"
            message = f"There is no breakpoint {unknown[0]}. The ids are: {known}."
            raise Failure("unknown_breakpoint", message, outcome="refused")
        self.by_id = {id: spec for id, spec in self.by_id.items() if id not in ids}


def breakpoint_fields(id: int, spec: BreakpointSpec, placed: Placement | None) -> dict[str, Any]:
    line = (placed and placed.verified and placed.line) or spec.line
    where = {"function": spec.function} if spec.function else {"file": spec.file, "line": line}
    conditions = {"condition": spec.condition, "hit_condition": spec.hit_condition}
    given = {name: text for name, text in conditions.items() if text}
    return {"id": id, **where, **given, "verified": bool(placed and placed.verified)}


def first_stopping_hit(hit_condition: str) -> int:
    # lldb-dap takes only this number, and silently ignores anything else.
    if not (found := re.fullmatch(r"\s*(>=|>)?\s*([0-9]{1,9})\s*", hit_condition)):
        raise Failure(
            "invalid_argument",
            f"`hit_condition` is {hit_condition[:50]!r}. Use N or >=N to stop from the Nth hit "
            "on, or >N to stop after it.",
            outcome="refused",
        )
    return max(int(found[2]) + (found[1] == ">"), 1)
