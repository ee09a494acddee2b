"""Emptying an app's HTTP caches, which answer without asking the proxy.

The host scope needs this, as it has no library to switch them off. They lie in `Library/Caches`,
which iOS itself may purge at any time.
"""

import shutil
from contextlib import suppress
from pathlib import Path

import trio

from sim_mcp.base.errors import Failure
from sim_mcp.core.lease.context import LeaseContext
from sim_mcp.features.apps.bundles import container_of
from sim_mcp.features.apps.model.bundles import is_apples


async def clear(lease: LeaseContext, bundle_id: str) -> None:
    # If the app is not installed, its launch will say so.
    with suppress(Failure):
        if not is_apples(bundle_id):
            container = await container_of(lease.daemon.runner, lease.udid, bundle_id, "data")
            await trio.to_thread.run_sync(_clear, container / "Library" / "Caches", bundle_id)


def _clear(caches: Path, bundle_id: str) -> None:
    own = caches / bundle_id
    for name in "Cache.db", "Cache.db-shm", "Cache.db-wal":
        (own / name).unlink(missing_ok=True)
    for folder in own / "fsCachedData", *(each / "WebKit/NetworkCache" for each in (own, caches)):
        shutil.rmtree(folder, ignore_errors=True)
