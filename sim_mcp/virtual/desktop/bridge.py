"""What the stand-ins for PyObjC's modules share: its types, and each thread's run loop."""

import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from . import state


class Ref:
    """An AXUIElementRef. Each call makes a new one, which only CFEqual can match with another."""

    def __init__(self, pid: int, key: str) -> None:
        self.pid = pid
        self.key = key


class Box:
    """An AXValueRef, which only AXValueGetValue opens."""

    def __init__(self, kind: int, value: Any) -> None:
        self._kind = kind
        self._value = value


class NSArray(Sequence[Any]):
    """A sequence, but no list, and nothing that JSON can encode."""

    def __init__(self, items: Any) -> None:
        self._items = tuple(items)

    def __getitem__(self, index: Any) -> Any:
        return self._items[index]

    def __len__(self) -> int:
        return len(self._items)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._items)


class RunLoop(threading.local):
    def __init__(self) -> None:
        self.sources: list[Callable[[], None]] = []


class Workspace:
    """AppKit's knowledge of the apps. It is renewed only when the main thread's run loop runs."""

    launches: list[dict[str, Any]] | None = None
    front: int | None = None

    def renew(self) -> None:
        data = state.look().data
        self.launches, self.front = list(data["apps"].values()), data["front"]


run_loop = RunLoop()
workspace = Workspace()


def is_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


def out(*arguments: object) -> None:
    if any(argument is not None for argument in arguments):
        raise ValueError("an output argument must be None")


def prompt_for(permission: str) -> bool:
    """Show the system's dialog if the permission is missing. Nobody answers it at once."""
    if not (has_it := is_granted(permission)):
        with state.change() as desktop:
            desktop.data["prompts"].append(permission)
    return has_it


def is_granted(permission: str) -> bool:
    return permission in state.look().data["granted"]
