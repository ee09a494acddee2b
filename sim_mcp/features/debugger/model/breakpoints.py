"""A breakpoint as its user asked for it."""

import re
from typing import Any

from msgspec import Struct

from sim_mcp.base.errors import Failure

MAX_BREAKPOINTS = 200


class BreakpointSpec(Struct, frozen=True, kw_only=True):
    """The place of a breakpoint: a file and a line, or a function."""

    file: str | None = None
    line: int | None = None
    function: str | None = None
    condition: str | None = None
    hit_condition: str | None = None

    @property
    def place(self) -> tuple[str | None, int | None, str | None]:
        return self.file, self.line, self.function

    def for_adapter(self) -> dict[str, Any]:
        fields: dict[str, Any] = {"name": self.function} if self.function else {"line": self.line}
        if self.condition:
            fields["condition"] = self.condition
        if self.hit_condition:
            fields["hitCondition"] = str(first_stopping_hit(self.hit_condition))
        return fields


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
