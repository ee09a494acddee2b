"""The files that a lending Mac keeps reading, such as a `map_local` body, whose edits it needs."""

import logging
from pathlib import Path

import msgspec
import trio

from sim_mcp.fleet.model.listing import Listing
from sim_mcp.host.files import replace_file

log = logging.getLogger(__name__)

MAX_LEASES = 1000


class FollowedFiles:
    """Their paths are stored, as a lease and its mocks outlast this daemon."""

    def __init__(self, store: Path) -> None:
        self._store, self._storing = store, trio.Lock()
        self._by_lease: dict[str, dict[str, Listing | None]] = {}
        try:
            stored = msgspec.json.decode(store.read_bytes(), type=dict[str, list[str]])
            self._by_lease = {lease_id: dict.fromkeys(paths) for lease_id, paths in stored.items()}
        except FileNotFoundError:
            pass
        except (OSError, msgspec.DecodeError, UnicodeError) as error:
            log.warning("edits to files mocked before this start will not be sent: %s", error)

    def of(self, lease_id: str) -> dict[str, Listing | None]:
        """Each file as that lease's Mac has it, or None if that is not known."""
        return dict(self._by_lease.get(lease_id, {}))

    async def note_sent(self, lease_id: str, files: dict[str, Listing]) -> None:
        known = self._by_lease.pop(lease_id, {})
        self._by_lease[lease_id] = {**known, **files}
        if len(self._by_lease) > MAX_LEASES:
            del self._by_lease[next(iter(self._by_lease))]
        if files.keys() <= known.keys():
            return
        with trio.CancelScope(shield=True):
            async with self._storing:
                paths = {id: list(each) for id, each in self._by_lease.items()}
                try:
                    await trio.to_thread.run_sync(
                        replace_file, self._store, msgspec.json.encode(paths)
                    )
                except OSError as error:
                    log.warning("a restart will forget which mocked files to send: %s", error)
