"""What the app tools need of a kind of target."""

from abc import ABC, abstractmethod
from pathlib import Path

from msgspec import Struct

from sim_mcp.base.errors import Failure
from sim_mcp.core.lease.context import LeaseContext
from sim_mcp.toolkit import Fields


class Pull(Struct, frozen=True):
    """The files that `app_pull_container` asks for."""

    bundle_id: str
    container: str
    path: str
    confirm: bool


class AppControl(ABC):
    """One lease's apps. The `Fields` that a method returns are its kind's own part of the reply."""

    def __init__(self, lease: LeaseContext) -> None:
        self.lease = lease
        self.daemon = lease.daemon
        self.udid = lease.udid

    @abstractmethod
    async def install(self, path: Path) -> Fields: ...

    @abstractmethod
    async def uninstall(self, bundle_id: str) -> Fields: ...

    @abstractmethod
    async def rows(self, *, system: bool) -> list[Fields]: ...

    @abstractmethod
    async def launch(
        self, bundle_id: str, args: list[str] | None, env: dict[str, str], *, restart: bool
    ) -> Fields: ...

    async def reset_and_launch(
        self, bundle_id: str, args: list[str] | None, env: dict[str, str]
    ) -> Fields:
        """Launch with empty data and default permissions."""
        message = "`reset` works on simulators. Here, use app_uninstall and app_install."
        raise Failure("unsupported", message, outcome="refused")

    @abstractmethod
    async def terminate(self, bundle_id: str, *, force: bool) -> Fields | None:
        """Stop an app, or return None if it was not running."""

    @abstractmethod
    async def open_url(self, url: str) -> Fields: ...

    def opened_by_link(self, url: str) -> Fields:
        """What the screen, which has just been read, says of the app that took the link."""
        return {}

    @abstractmethod
    async def settle(self) -> bool:
        """Wait out a launch or a link, and return whether the screen can be shown."""

    @abstractmethod
    async def pull(self, request: Pull, copy: Path, limit: int) -> tuple[dict[str, int], Fields]:
        """Copy at most `limit` bytes of files to `copy`, and return the size of each."""
