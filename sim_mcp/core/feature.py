"""A home for state that belongs to one feature but must last as long as a lease or the daemon."""

from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")


class Kept:
    def __init__(self) -> None:
        self._by_kind: dict[object, Any] = {}

    def __call__(self, kind: Callable[[], T]) -> T:
        """The one instance of `kind`, made on first use."""
        if kind not in self._by_kind:
            self._by_kind[kind] = kind()
        value: T = self._by_kind[kind]
        return value
