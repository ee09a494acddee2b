"""Loading PyObjC's functions early, as two threads that load one at once can fail."""

import threading
from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any

_loading = threading.RLock()


def load_names_in_turn(*frameworks: ModuleType) -> None:
    for framework in frameworks:
        names = vars(framework)
        if load := names.get("__getattr__"):
            names["__getattr__"] = partial(_load_once, names, load)


def _load_once(names: dict[str, Any], load: Callable[[str], Any], name: str) -> Any:
    with _loading:
        return names[name] if name in names else load(name)
