"""What the pool needs to know to lend one kind of target."""

from abc import ABC, abstractmethod

from sim_mcp.core.daemon import Daemon
from sim_mcp.core.lease.actor import LeaseActor
from sim_mcp.core.lease.context import Helpers, LeaseContext
from sim_mcp.core.model.events import WorkDone
from sim_mcp.core.model.records import Criteria, LeaseSpec, ListedTarget, Work
from sim_mcp.screen.driver import ScreenDriver


class Lifecycle:
    """Does a target's work. All but simulators are only ever prepared and drained."""

    lease_actor = LeaseActor

    def __init__(self, daemon: Daemon, udid: str) -> None:
        self._daemon = daemon
        self._udid = udid

    def on_start(self, helpers: Helpers) -> None:
        """Each life of the target's actor begins with this. The keeper outlasts them."""

    async def do(self, work: Work) -> WorkDone:
        return WorkDone(self._udid, work.generation)


class TargetKind(ABC):
    """One for each kind, for the life of the daemon."""

    lifecycle = Lifecycle
    departure: str
    """Completes "the lease ended because ...", for a target that a survey no longer has."""

    def __init__(self, daemon: Daemon) -> None:
        self.daemon = daemon

    @property
    def sweep_seconds(self) -> float:
        return self.daemon.settings.sweep_ms / 1000

    async def admit(self, spec: LeaseSpec, inventory: Helpers) -> Criteria:
        """Refuse a request, or see to it that the next survey has what it names.

        This runs as a job of the kind's inventory actor, whose helpers it is given.
        """
        return spec.wanted

    @abstractmethod
    async def survey(self, inventory: Helpers) -> tuple[ListedTarget, ...]:
        """Every target of this kind. It too runs as a job of the inventory actor."""

    @abstractmethod
    def screen(self, lease: LeaseContext) -> ScreenDriver:
        """A driver for one call."""
