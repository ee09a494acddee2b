"""Simulators: the one kind that the daemon boots and shuts down."""

from sim_mcp.base.errors import Failure
from sim_mcp.core.kind import Source
from sim_mcp.core.lease.context import Helpers, Workspace
from sim_mcp.core.model.records import Sighting
from sim_mcp.kinds.simulator import companion
from sim_mcp.kinds.simulator.axe.screen import AxeScreen
from sim_mcp.kinds.simulator.idb.screen import IdbScreen
from sim_mcp.kinds.simulator.lifecycle import SimulatorKeeper
from sim_mcp.screen.driver import ScreenDriver
from sim_mcp.screen.state import latest_screen


class Simulators(Source):
    keeper = SimulatorKeeper
    departure = "its simulator was deleted"

    async def survey(self, inventory: Helpers) -> tuple[Sighting, ...]:
        sightings = await self.daemon.simctl.list_devices()
        # CoreSimulator can answer like this while it restarts, and ending a lease is final.
        if not sightings and any(x.kind == "simulator" for x in self.daemon.state.leases.values()):
            raise Failure(
                "simctl_failed", "`simctl list` shows no simulator, though some are held."
            )
        return sightings

    def screen(self, space: Workspace) -> ScreenDriver:
        choice = companion.serving(self.daemon, space.route)
        if choice.name is None:
            raise Failure("missing_program", choice.reason, outcome="refused")
        device, latest = self.daemon.state.devices.get(space.udid), latest_screen(space.route)
        is_iphone = bool(device and device.identity.is_iphone)
        bounds = latest.bounds if latest else None
        if choice.name == "axe":
            return AxeScreen(self.daemon.runner, space.udid, is_iphone, bounds)
        session = companion.session_of(space)
        return IdbScreen(self.daemon.runner, space.udid, is_iphone, bounds, session)


SOURCE = Simulators
