"""Simulators: the one kind that the daemon boots and shuts down."""

from sim_mcp.base.errors import Failure
from sim_mcp.core.kind import TargetKind
from sim_mcp.core.lease.context import Helpers, LeaseContext
from sim_mcp.core.model.records import ListedTarget
from sim_mcp.kinds.simulator import companion
from sim_mcp.kinds.simulator.axe.screen import AxeScreen
from sim_mcp.kinds.simulator.idb.screen import IdbScreen
from sim_mcp.kinds.simulator.lifecycle import SimulatorLifecycle
from sim_mcp.screen.driver import ScreenDriver
from sim_mcp.screen.state import latest_screen


class Simulators(TargetKind):
    lifecycle = SimulatorLifecycle
    departure = "its simulator was deleted"

    async def survey(self, inventory: Helpers) -> tuple[ListedTarget, ...]:
        listed_targets = await self.daemon.simctl.list_devices()
        # CoreSimulator can answer like this while it restarts, and ending a lease is final.
        if not listed_targets and any(
            x.kind == "simulator" for x in self.daemon.state.leases.values()
        ):
            raise Failure(
                "simctl_failed", "`simctl list` shows no simulator, though some are held."
            )
        return listed_targets

    def screen(self, lease: LeaseContext) -> ScreenDriver:
        choice = companion.serving(self.daemon, lease.live)
        if choice.name is None:
            raise Failure("missing_program", choice.reason, outcome="refused")
        device, latest = self.daemon.state.devices.get(lease.udid), latest_screen(lease.live)
        is_iphone = bool(device and device.identity.is_iphone)
        bounds = latest.bounds if latest else None
        if choice.name == "axe":
            return AxeScreen(self.daemon.runner, lease.udid, is_iphone, bounds)
        session = companion.session_of(lease)
        return IdbScreen(self.daemon.runner, lease.udid, is_iphone, bounds, session)


SOURCE = Simulators
