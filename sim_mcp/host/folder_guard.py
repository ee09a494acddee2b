"""Making the daemon's folder again, if it is deleted while the daemon runs.

Without its lock a second daemon could start and lend the same simulators, and without its token
no command could reach this one.
"""

import logging
from contextlib import suppress

from sim_mcp.base.errors import Failure
from sim_mcp.host.files import replace_file
from sim_mcp.host.guardian import lock_again
from sim_mcp.host.home import Claim, Home
from sim_mcp.host.sidecar.journal import Journal

log = logging.getLogger(__name__)

FOLDER_LOST = "folder_lost"


class FolderGuard:
    def __init__(self, home: Home, claim: Claim, cleanup_lock: int, journal: Journal) -> None:
        self.restorations = 0
        self._home = home
        self._claim = claim
        self._cleanup_lock = cleanup_lock
        self._journal = journal
        self._is_whole = True
        self._copies = self._read_copies()

    def look(self) -> None:
        """`require` the folder, and take note of its small files as they now are."""
        copies = self._read_copies()
        # With the lock still there, a file that has gone was deleted on purpose.
        if self._is_whole and self._claim.is_intact():
            self._copies = copies
        self.require()

    def require(self) -> None:
        """See to it that the folder is there, and this daemon's. Raises `Failure` if it is not."""
        if self._is_whole and self._claim.is_intact():
            return
        self._is_whole = False
        try:
            self._restore()
        except (OSError, Failure) as error:
            message = (
                f"{self._home.folder} was deleted under the daemon, which cannot make it again and "
                f"so grants nothing. {error}"
            )
            raise Failure(FOLDER_LOST, message, outcome="refused") from error
        self._is_whole = True
        self.restorations += 1
        log.warning("%s was deleted, and has been made again", self._home.folder)

    def _read_copies(self) -> dict[str, bytes]:
        copies = {}
        for path in (self._home.token_file, self._home.config, self._home.harness_secret):
            with suppress(OSError):
                copies[path.name] = path.read_bytes()
        return copies

    def _restore(self) -> None:
        home = self._home
        if not self._claim.is_intact():
            self._claim.renew()
        lock_again(home, self._cleanup_lock)
        for name, content in self._copies.items():
            # A command that found no secret has made up another, but a new config.toml is meant.
            if name != home.config.name or not home.config.exists():
                replace_file(home.folder / name, content)
        self._journal.rewrite()
        for handler in logging.root.handlers:
            if isinstance(handler, logging.FileHandler) and handler.baseFilename == str(home.log):
                handler.close()  # Its next line opens the file again.
