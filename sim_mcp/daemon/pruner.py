"""The pruner: keeps screenshots, videos, traces, containers and lease logs within their limits."""

import logging
import time
from collections.abc import Sequence

from sim_mcp.core.actor import DaemonActor
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.model.records import State
from sim_mcp.daemon.features import FEATURES
from sim_mcp.host.artefacts import CAPTURE, LEASE_LOG, SCREENSHOT, Artefact
from sim_mcp.host.records import HANDLE
from sim_mcp.toolkit.remote import RECEIVED

log = logging.getLogger(__name__)

SWEEPS_BETWEEN_PRUNINGS = 10
# Some file systems keep times in whole seconds, or twos.
CLOCK_SLACK = 2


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
        folders = {name for feature in FEATURES for name in feature.artefact_folders}
        found = await disk.find_artefacts(
            [
                (daemon.screenshot_folder, SCREENSHOT),
                *(
                    (daemon.temporary_folder / name, CAPTURE)
                    for name in sorted({*folders, RECEIVED})
                ),
                (daemon.home.lease_logs, LEASE_LOG),
            ]
        )
        under_way = {h for h, log in daemon.stories.open.items() if log.story.kind != "lease"}
        found = [each for each in found if each.owner not in under_way]
        oldest = time.time() - daemon.settings.artefact_days * 86_400
        doomed = surplus(found, daemon.state, oldest, daemon.settings.artefact_mb * 2**20)
        if doomed:
            log.info("pruning %d artefacts", len(doomed))
            await disk.remove_artefacts(doomed)
        size = sum(each.size for each in found) - sum(each.size for each in doomed)
        self.show(f"{len(found) - len(doomed)} artefacts, {size / 2**20:.0f} MB")


def surplus(found: Sequence[Artefact], state: State, oldest: float, room: int) -> list[Artefact]:
    """The artefacts to prune: those before `oldest`, then the oldest until the rest fit."""
    in_use_since = {udid: 0.0 for udid, d in state.devices.items() if d.custody.undrained}
    for lease in state.leases.values():
        in_use_since |= {lease.handle: 0, lease.udid: lease.granted_at - CLOCK_SLACK}
    excess, doomed = sum(artefact.size for artefact in found) - room, []
    for artefact in sorted(found, key=lambda artefact: artefact.modified):
        in_use = artefact.appeared >= in_use_since.get(artefact.owner, float("inf"))
        if not in_use and (excess > 0 or artefact.modified < oldest):
            doomed.append(artefact)
            excess -= artefact.size
    # A story goes whole, so that none is listed whose actions are gone.
    stories = {each.owner for each in doomed if HANDLE.fullmatch(each.owner)}
    paths = {each.path for each in doomed}
    return doomed + [each for each in found if each.owner in stories and each.path not in paths]
