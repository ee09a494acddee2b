"""The source of a lease's screen driver. Nothing else above the drivers knows that they differ."""

from abc import abstractmethod

from sim_mcp.core.kind import TargetKind
from sim_mcp.core.lease.context import LeaseContext
from sim_mcp.screen.driver import ScreenDriver


class KindWithScreen(TargetKind):
    """A kind of target whose screen can be read and driven."""

    @abstractmethod
    def screen(self, lease: LeaseContext) -> ScreenDriver:
        """A driver for one call."""


def driver_for(lease: LeaseContext) -> ScreenDriver:
    kind = lease.daemon.kind(lease.record.kind)
    assert isinstance(kind, KindWithScreen)
    return kind.screen(lease)
