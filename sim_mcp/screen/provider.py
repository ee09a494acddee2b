"""Which driver a lease's screen has. Nothing else above the drivers knows that they differ."""

from sim_mcp.core.lease.context import LeaseContext
from sim_mcp.core.sources import source_of
from sim_mcp.screen.driver import ScreenDriver


def driver_for(lease: LeaseContext) -> ScreenDriver:
    return source_of(lease.daemon, lease.record.kind).screen(lease)
