"""What `doctor` finds."""

from typing import Literal

from msgspec import Struct

Status = Literal["ok", "warn", "fail"]
"""A fault that stops the everyday loop fails. One that stops only some tools warns."""

SELFTEST_SIMULATOR = "sim-mcp selftest"
"""The name of the simulator that `selftest` creates and deletes. No other daemon lends it."""


class Finding(Struct, frozen=True, omit_defaults=True):
    name: str
    status: Status
    detail: str
    fix: str | None = None
