"""The actor that notices a deleted state folder, and has it filled again from memory."""

import logging
from collections.abc import Callable

from sim_mcp.base.errors import Failure
from sim_mcp.core.actor import DaemonActor
from sim_mcp.core.daemon import Daemon
from sim_mcp.host.folder_guard import FolderGuard

log = logging.getLogger(__name__)

LOOK_SECONDS = 1


class FolderKeeper(DaemonActor):
    def __init__(self, daemon: Daemon, guard: FolderGuard, on_restored: Callable[[], None]) -> None:
        self._daemon = daemon
        self._guard = guard
        self._on_restored = on_restored
        self._restorations = 0

    async def start(self) -> None:
        self._look()

    def _look(self) -> None:
        daemon = self._daemon
        self.after(LOOK_SECONDS, self._look)
        try:
            self._guard.look()
        except Failure as failure:
            if not daemon.folder_failure:
                log.error("%s", failure)
            daemon.folder_failure = failure
            return
        daemon.folder_failure = None
        was_restored = self._restorations < self._guard.restorations
        self._restorations = self._guard.restorations
        if was_restored:
            self._on_restored()
        if was_restored or (daemon.ledger.written and not daemon.home.state_file.exists()):
            daemon.ledger.note_pool(daemon.state)
