"""The values that pass between a virtual Mac and the code that uses it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import files


@dataclass(frozen=True)
class DeviceSpec:
    name: str
    runtime: str = "iOS 26.5"
    booted: bool = False
    available: bool = True


@dataclass(frozen=True)
class Call:
    """One run of a program. It has not `ended` while it runs, nor if a signal killed it."""

    program: str
    args: list[str]
    udid: str | None
    pid: int
    started: float
    ended: float | None = None
    status: int | None = None


@dataclass(frozen=True)
class Request:
    """One gRPC call to a companion, whose process is `pid`.

    `fields` holds what was sent, under the names of idb.proto, with enums by name. For a stream it
    is `{"events": [...]}`, which is complete once the call has ended.
    """

    udid: str
    name: str
    pid: int
    fields: dict[str, Any]


@dataclass(frozen=True)
class Input:
    """One thing that reached a device.

    `kind` is tap, long_press, swipe, down, pinch, shake, key or button, and `path` is cli, idb or
    wda. Points are those of the screen as it is shown, and `element` is the id, or else the label,
    of what was there or had the focus.
    """

    udid: str
    kind: str
    path: str
    time: float
    x: float | None = None
    y: float | None = None
    element: str | None = None
    end_x: float | None = None
    end_y: float | None = None
    key: int | None = None
    modifiers: list[int] | None = None
    button: str | None = None
    scale: float | None = None


@dataclass(frozen=True)
class Fault:
    """An injected fault. As a context manager it lasts for the block."""

    path: Path

    def lift(self) -> None:
        with files.Lock(str(self.path.parent)):
            self.path.unlink(missing_ok=True)

    def __enter__(self) -> "Fault":
        return self

    def __exit__(self, *error: object) -> None:
        self.lift()
