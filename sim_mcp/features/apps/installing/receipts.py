"""Whose build each app on a simulator is.

Each install leaves a receipt, which outlasts its lease and the daemon. Xcode, `simctl` and test
runs leave none, so a receipt is believed only while the simulator's copy of the bundle is as it
was. That copy has its own hash, as installing may alter bytes.
"""

from contextlib import suppress
from pathlib import Path
from time import time
from typing import Any

import trio
from msgspec import Struct
from msgspec.structs import replace

from sim_mcp.base.errors import Failure
from sim_mcp.core.daemon import Daemon
from sim_mcp.core.lease.context import LeaseContext
from sim_mcp.core.lease.live import LiveLease
from sim_mcp.core.model.records import Lease
from sim_mcp.core.undo_log import DeviceRecord
from sim_mcp.features.apps.bundles import NOT_INSTALLED, container_of, read_bundle
from sim_mcp.features.apps.installing.content import content_hash, stamp
from sim_mcp.features.apps.model.bundles import AppBundle, is_apples
from sim_mcp.toolkit.replies import Fields, present

BUILD_REPLACED = "build_replaced"
RECEIPTS_KEPT = 200


class Copy(Struct, frozen=True):
    """A bundle as it lies on the simulator."""

    folder: str
    hash: str
    stamp: str
    containers_changed: int
    """When any bundle container was last added or removed. An install may use a new one."""


class Receipt(Struct, frozen=True, kw_only=True, omit_defaults=True):
    bundle_id: str
    session_id: str | None = None
    """None for a build that was installed without the daemon."""
    task: str | None = None
    path: str
    hash: str
    """Of the bundle that was at `path`."""
    executable: str = ""
    version: str | None = None
    schemes: tuple[str, ...] = ()
    installed_at: float
    facts: dict[str, Any] = {}
    copy: Copy

    def holds(self, *hashes: str) -> bool:
        return self.hash in hashes or self.copy.hash in hashes


_RECEIPTS = DeviceRecord("installs", list[Receipt])
"""The latest for each app and session, oldest first."""


def own_receipts(lease: LeaseContext) -> dict[str, Receipt]:
    """By bundle id, what this lease's session has installed on its simulator."""
    session_id = lease.record.ticket.session_id
    return {each.bundle_id: each for each in _stored(lease) if each.session_id == session_id}


async def issue(
    lease: LeaseContext, bundle: AppBundle, path: Path, build_hash: str | None, facts: Fields
) -> Receipt:
    """Record that the app on the simulator is this session's. Its copy's hash is the default."""
    ticket, copy = lease.record.ticket, await _find_copy(lease, bundle.bundle_id)
    receipt = Receipt(
        bundle_id=bundle.bundle_id,
        session_id=ticket.session_id,
        task=ticket.task and ticket.task[:80],
        path=str(path),
        hash=build_hash or copy.hash,
        executable=bundle.executable,
        version=bundle.full_version,
        schemes=bundle.schemes,
        installed_at=time(),
        facts=facts,
        copy=copy,
    )
    _store(lease, receipt)
    # The app is installed either way, and the store goes on trying.
    with suppress(Failure):
        await lease.daemon.ledger.flush()
    return receipt


def withdraw(lease: LeaseContext, bundle_id: str) -> None:
    """Forget this session's install of an app that it has removed."""
    own = own_receipts(lease).get(bundle_id)
    _RECEIPTS.note(lease.daemon, lease.udid, [r for r in _stored(lease) if r != own] or None)


async def refresh(lease: LeaseContext, bundle_id: str) -> None:
    """Keep the latest receipt true after the daemon has installed its very copy again."""
    if receipt := latest(lease, bundle_id):
        _store(lease, replace(receipt, copy=await _find_copy(lease, bundle_id)))


async def installed_build(lease: LeaseContext, bundle_id: str) -> Receipt | None:
    """The receipt of the build that is installed now. None for no app, or one of Apple's."""
    known = [each for each in _stored(lease) if each.bundle_id == bundle_id]
    if not known and is_apples(bundle_id):
        return None
    for newest in known[-1:]:
        if await trio.to_thread.run_sync(_is_untouched, newest.copy):
            return newest
    try:
        copy = await _find_copy(lease, bundle_id)
    except Failure as failure:
        if failure.code == NOT_INSTALLED:
            return None
        raise failure.with_details(outcome="refused") from failure
    same = next((each for each in reversed(known) if each.holds(copy.hash)), None)
    receipt = replace(same, copy=copy) if same else await trio.to_thread.run_sync(_foreign, copy)
    _store(lease, receipt)
    return receipt


async def build_to_launch(lease: LeaseContext, bundle_id: str) -> Fields | None:
    """A launch's `build`. Raises `build_replaced` if this session installed another."""
    if not (current := await installed_build(lease, bundle_id)):
        return None
    own = own_receipts(lease).get(bundle_id, current)
    if own.holds(current.hash, current.copy.hash):
        return _describe(lease.record, own)
    by = "by another session" if current.session_id else "outside sim-mcp, as by Xcode or a test"
    message = (
        f"The build of {bundle_id} that you installed has since been replaced {by}. To run yours, "
        f"call app_install with {own.path} again. To run the one that is there, call it with "
        f"{current.copy.folder}."
    )
    raise Failure(
        BUILD_REPLACED, message, outcome="refused", build=_describe(lease.record, current)
    )


def latest(lease: LeaseContext, bundle_id: str) -> Receipt | None:
    """The receipt that `installed_build` or an install has just found true."""
    return next((each for each in reversed(_stored(lease)) if each.bundle_id == bundle_id), None)


def last_known(daemon: Daemon, live: LiveLease, bundle_id: str) -> Fields | None:
    """The `build` of the app as of its last install or launch. It reads no file."""
    stored = _RECEIPTS.read(daemon, live.record.udid) or []
    known = [each for each in stored if each.bundle_id == bundle_id]
    return _describe(live.record, known[-1]) if known else None


def _describe(lease: Lease, receipt: Receipt) -> Fields:
    """A receipt as the `build` of a reply."""
    by = "another session" if receipt.session_id else "outside sim-mcp"
    is_own = receipt.session_id == lease.ticket.session_id
    fields = {
        "installed_by": "this session" if is_own else by,
        "task": None if is_own else receipt.task,
        "installed_sec_ago": max(round(time() - receipt.installed_at), 0),
        "path": receipt.path,
        "version": receipt.version,
        "hash": receipt.hash,
    }
    return present(fields | receipt.facts)


def _stored(lease: LeaseContext) -> list[Receipt]:
    return _RECEIPTS.read(lease.daemon, lease.udid) or []


def _store(lease: LeaseContext, receipt: Receipt) -> None:
    key = receipt.bundle_id, receipt.session_id
    others = [each for each in _stored(lease) if (each.bundle_id, each.session_id) != key]
    _RECEIPTS.note(lease.daemon, lease.udid, [*others, receipt][-RECEIPTS_KEPT:])


async def _find_copy(lease: LeaseContext, bundle_id: str) -> Copy:
    folder = await container_of(lease.daemon.runner, lease.udid, bundle_id, "app")
    hashes = {(each.copy.folder, each.copy.stamp): each.copy.hash for each in _stored(lease)}

    def measure() -> Copy:
        changed, files = _containers_changed(folder), stamp(folder)
        known_hash = hashes.get((str(folder), files))
        return Copy(str(folder), known_hash or content_hash(folder), files, changed)

    return await trio.to_thread.run_sync(measure)


def _is_untouched(copy: Copy) -> bool:
    folder = Path(copy.folder)
    return _containers_changed(folder) == copy.containers_changed and stamp(folder) == copy.stamp


def _containers_changed(folder: Path) -> int:
    with suppress(OSError):
        return folder.parent.parent.stat().st_mtime_ns
    return 0


def _foreign(copy: Copy) -> Receipt:
    bundle = read_bundle(folder := Path(copy.folder))
    return Receipt(
        bundle_id=bundle.bundle_id,
        path=copy.folder,
        hash=copy.hash,
        executable=bundle.executable,
        version=bundle.full_version,
        installed_at=(folder / "Info.plist").stat().st_ctime,
        copy=copy,
    )
