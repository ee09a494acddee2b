"""Recordings for other features."""

from pathlib import Path

from sim_mcp.core.lease.context import LeaseContext
from sim_mcp.features.video import recorder
from sim_mcp.toolkit.services import Recordings


class SimulatorRecordings(Recordings):
    async def start(self, lease: LeaseContext) -> bool:
        _, was_under_way = await recorder.start(lease)
        return not was_under_way

    async def stop(self, lease: LeaseContext) -> Path:
        return (await recorder.stop(lease)).path
