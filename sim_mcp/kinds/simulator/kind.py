"""Simulators: the one kind that the daemon boots and shuts down."""

from typing import Any

from sim_mcp.base.errors import Code, Failure
from sim_mcp.core.actor import Helpers
from sim_mcp.core.lease.context import LeaseContext
from sim_mcp.core.lease.live import LiveLease
from sim_mcp.core.model.events import Created, CreationFailed, Measured
from sim_mcp.core.model.records import Identity, ListedTarget
from sim_mcp.host.programs import XCRUN
from sim_mcp.kinds.simulator import capacity, companion
from sim_mcp.kinds.simulator.axe.screen import AxeScreen
from sim_mcp.kinds.simulator.idb.screen import IdbScreen
from sim_mcp.kinds.simulator.lifecycle import SimulatorLifecycle
from sim_mcp.kinds.simulator.simctl import Simctl
from sim_mcp.screen.driver import ScreenDriver
from sim_mcp.screen.provider import KindWithScreen
from sim_mcp.screen.state import latest_screen


class Simulators(KindWithScreen):
    name = "simulator"
    lifecycle = SimulatorLifecycle
    departure = "its simulator was deleted"

    async def survey(self, inventory: Helpers) -> tuple[ListedTarget, ...]:
        if self.daemon.fleet and not (self.daemon.state.devices or self.daemon.runner.has(XCRUN)):
            return ()
        listing = await Simctl(self.daemon.runner).list_all()
        # CoreSimulator can answer like this while it restarts, and ending a lease is final.
        if not listing.devices and any(
            x.kind == "simulator" for x in self.daemon.state.leases.values()
        ):
            raise Failure(
                Code.SIMCTL_FAILED, "`simctl list` shows no simulator, though some are held."
            )
        self.models = listing.models
        return listing.devices

    def grant_fields(self, live: LiveLease) -> dict[str, Any]:
        return companion.serving(self.daemon, live).fields

    async def measure(self) -> Measured:
        return await capacity.measure(self.daemon)

    async def create(self, identity: Identity) -> Created | CreationFailed:
        return await capacity.create(self.daemon, identity)

    def screen(self, lease: LeaseContext) -> ScreenDriver:
        choice = companion.serving(self.daemon, lease.live)
        if choice.name is None:
            raise Failure(Code.MISSING_PROGRAM, choice.reason, outcome="refused")
        device, latest = self.daemon.state.devices.get(lease.udid), latest_screen(lease.live)
        is_iphone = bool(device and device.identity.is_iphone)
        bounds = latest.bounds if latest else None
        if choice.name == "axe":
            return AxeScreen(self.daemon.runner, lease.udid, is_iphone, bounds)
        session = companion.session_of(lease)
        return IdbScreen(self.daemon.runner, lease.udid, is_iphone, bounds, session)
