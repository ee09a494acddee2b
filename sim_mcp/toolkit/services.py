"""Services: work that one feature does for another, which may not import it.

A feature lists its own in `Feature.services`. A method that is given a lease must be called from
an input of that lease.
"""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from msgspec import Struct

from sim_mcp.core.daemon import Daemon
from sim_mcp.core.lease.context import LeaseContext
from sim_mcp.toolkit.replies import Fields

Restore = Callable[[], Awaitable[None]]


class Service:
    """An interface that one feature implements."""

    @classmethod
    def of(cls, daemon: Daemon) -> Self:
        offered = (each for f in daemon.features for each in getattr(f, "services", ()))
        return next(each for each in offered if isinstance(each, cls))


class BuiltApp(Struct, frozen=True):
    path: Path
    changed_code: Callable[[], Awaitable[list[str]]]
    """Gives the source files that have changed since the build."""


class Builder(Service, ABC):
    """Builds of apps for the simulator."""

    @abstractmethod
    async def build_app(
        self, daemon: Daemon, path: Path, scheme: str | None, build_env: Mapping[str, str]
    ) -> BuiltApp:
        """Build a worktree, and return its app. The caller's operation gets the progress."""


class Controls(Service, ABC):
    """A simulator's settings."""

    @abstractmethod
    async def configure(self, lease: LeaseContext, arguments: Fields) -> None:
        """Do what `sim_configure` does with these arguments."""

    @abstractmethod
    async def rotate(self, lease: LeaseContext, orientation: str) -> None:
        """Do what `sim_rotate` does. This alone works on a phone too."""

    @abstractmethod
    async def is_dark(self, lease: LeaseContext) -> bool: ...

    @abstractmethod
    async def save(self, lease: LeaseContext) -> Restore:
        """Return the work that brings the settings back to what they are now."""


class Mocks(Service, ABC):
    """A lease's proxy."""

    @abstractmethod
    async def apply(self, lease: LeaseContext, rules: Sequence[Any]) -> Restore:
        """Put rules in force, and return the work that brings back those from before."""


class Recordings(Service, ABC):
    """Videos of a simulator's screen."""

    @abstractmethod
    async def start(self, lease: LeaseContext) -> bool:
        """Start recording. Returns false if the lease is recording already."""

    @abstractmethod
    async def stop(self, lease: LeaseContext) -> Path: ...
