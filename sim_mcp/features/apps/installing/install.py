"""Installing a build on a leased simulator."""

import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from time import time

import trio

from sim_mcp.base.errors import Failure
from sim_mcp.core.lease.context import LeaseContext
from sim_mcp.core.operations import report_progress
from sim_mcp.features.apps.bundles import BUILD_FOR_SIMULATOR, read_bundle
from sim_mcp.features.apps.crash_watch import Runs, remember
from sim_mcp.features.apps.installing import archives, receipts
from sim_mcp.features.apps.installing.content import content_hash, stamp
from sim_mcp.features.apps.model.bundles import AppBundle
from sim_mcp.features.apps.watching import expect_exit
from sim_mcp.kinds.simulator.simctl import Simctl
from sim_mcp.toolkit import Fields

INSTALL_SECONDS = 600


async def install(
    lease: LeaseContext,
    path: Path,
    facts: Fields | None = None,
    *,
    origin: Path | None = None,
    unless_installed: bool = False,
) -> Fields:
    """Install a bundle or an archive as this session's build, and return the fields of the reply.

    `facts` are stored, and join the `build` of each launch. `origin` is where the bundle was built,
    if `path` is a copy. With `unless_installed`, a simulator that has this very content is left
    alone, and the reply says `already_installed`.
    """
    if not await trio.to_thread.run_sync(archives.is_archive, path, abandon_on_cancel=True):
        return await _install(lease, path, origin or path, facts or {}, unless_installed)
    async with scratch_folder(lease) as folder:
        report_progress("unpacking")
        bundle = await trio.to_thread.run_sync(archives.unpack_app, path, folder)
        try:
            return await _install(lease, bundle, origin or path, facts or {}, unless_installed)
        except Failure as failure:
            message = str(failure).replace(str(bundle), f"{bundle.name} in {path}")
            raise Failure(failure.code, message, outcome=failure.outcome) from failure


@asynccontextmanager
async def scratch_folder(lease: LeaseContext) -> AsyncIterator[Path]:
    """A folder for a whole bundle, which is too much to remove in the daemon's own thread."""
    with lease.daemon.runner.journal.scratch() as folder:
        try:
            yield folder
        finally:
            with trio.CancelScope(shield=True):
                await trio.to_thread.run_sync(shutil.rmtree, folder, True)


async def _install(
    lease: LeaseContext, path: Path, origin: Path, facts: Fields, unless_installed: bool
) -> Fields:
    bundle, before, build_hash = await trio.to_thread.run_sync(
        _inspect, path, abandon_on_cancel=True
    )
    # Naming the simulator's own copy is how a session takes over the build that is there.
    is_the_copy = lease.udid in path.parts and path.parent.parent.match("Bundle/Application")
    current = (unless_installed or is_the_copy) and await receipts.installed_build(
        lease, bundle.bundle_id
    )
    is_there = bool(current and current.holds(build_hash))
    if not is_there:
        expect_exit(lease.daemon, lease.udid, bundle.bundle_id)
        report_progress(f"copying {path.name} to the simulator")
        await Simctl(lease.daemon.runner).install(lease.udid, str(path), INSTALL_SECONDS)
    # If the bundle was built again meanwhile, only the copy can tell what was installed.
    is_steady = is_there or before == await trio.to_thread.run_sync(stamp, path)
    try:
        receipt = await receipts.issue(
            lease, bundle, origin, build_hash if is_steady else None, facts
        )
    except Failure as failure:
        raise failure.with_details(outcome="unknown") from failure
    runs = Runs.of(lease)
    runs.installed.add(bundle.bundle_id)
    runs.bundle_folders = list(dict.fromkeys([str(origin.parent), *runs.bundle_folders]))[:20]
    remember(lease.daemon, lease.live)
    return {
        "bundle_id": bundle.bundle_id,
        "version": bundle.version,
        "build": bundle.build,
        "built_at": datetime.fromtimestamp(bundle.built_at).astimezone().isoformat(" ", "seconds"),
        "built_sec_ago": max(round(time() - bundle.built_at), 0),
        "hash": receipt.hash,
        "already_installed": is_there or None,
    }


def _inspect(path: Path) -> tuple[AppBundle, str, str]:
    """A simulator build's facts, its stamp and its hash."""
    bundle = read_bundle(path)
    if bundle.is_for_device:
        message = f"{path} was built for a real device ({bundle.platform}), not the simulator."
        raise Failure("device_build", f"{message} {BUILD_FOR_SIMULATOR}", outcome="refused")
    before = stamp(path)
    return bundle, before, _hash_while(path, before)


@lru_cache(maxsize=64)
def _hash_while(path: Path, stamped: str) -> str:
    """A bundle's hash, which is worked out again only when its stamp has changed."""
    return content_hash(path)
