"""The pruner: keeps screenshots, videos, traces, containers and lease logs within their limits."""

import logging
import time

from sim_mcp.core.actor import DaemonActor
from sim_mcp.core.daemon import Daemon
from sim_mcp.features.video.recorder import video_folder
from sim_mcp.host.artefacts import CAPTURE, LEASE_LOG, SCREENSHOT, surplus

log = logging.getLogger(__name__)

SWEEPS_BETWEEN_PRUNINGS = 10


class Pruner(DaemonActor):
    def __init__(self, daemon: Daemon) -> None:
        self._daemon = daemon

    async def start(self) -> None:
        self._begin()

    def _begin(self) -> None:
        pause = SWEEPS_BETWEEN_PRUNINGS * self._daemon.settings.sweep_ms / 1000
        self.job("prune", self._prune, done=lambda _: self.after(pause, self._begin), expected=60)

    async def _prune(self) -> None:
        daemon, disk = self._daemon, self._daemon.ledger.disk
        found = await disk.find_artefacts(
            [
                (daemon.screenshot_folder, SCREENSHOT),
                (video_folder(daemon), CAPTURE),
                (daemon.temporary_folder / "sim-mcp-traces", CAPTURE),
                (daemon.temporary_folder / "sim-mcp-containers", CAPTURE),
                (daemon.home.lease_logs, LEASE_LOG),
            ]
        )
        oldest = time.time() - daemon.settings.artefact_days * 86_400
        doomed = surplus(found, daemon.state, oldest, daemon.settings.artefact_mb * 2**20)
        if doomed:
            log.info("pruning %d artefacts", len(doomed))
            await disk.remove_artefacts(doomed)
        size = sum(each.size for each in found) - sum(each.size for each in doomed)
        self.show(f"{len(found) - len(doomed)} artefacts, {size / 2**20:.0f} MB")
