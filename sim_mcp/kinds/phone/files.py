"""Copying an app's files off a phone."""

import os
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from pathlib import Path, PurePosixPath

import trio

from sim_mcp.base.errors import Code, Failure
from sim_mcp.host.copies import copy_failed, filling
from sim_mcp.kinds.phone.devicectl import Devicectl

_SQLITE = b"SQLite format 3\0"
_MEASURE_SECONDS = 1


async def pull(
    devicectl: Devicectl, bundle_id: str, part: PurePosixPath, copy: Path, max_bytes: int
) -> dict[str, int]:
    """Copy `part` to the same place below the new folder `copy`. Returns each file's size."""
    try:
        # It may hold a person's private data, and devicectl sets no permissions.
        with filling(copy):
            return await _fill(copy, partial(_fetch, devicectl, bundle_id, part, copy), max_bytes)
    except OSError as error:
        raise copy_failed(error) from error


async def _fill(copy: Path, fetch: Callable[[], Awaitable[None]], max_bytes: int) -> dict[str, int]:
    # devicectl tells no size beforehand, so the copy is measured as it grows.

    async def watch() -> None:
        while sum((await trio.to_thread.run_sync(_sizes, copy)).values()) <= max_bytes:
            await trio.sleep(_MEASURE_SECONDS)
        nursery.cancel_scope.cancel()

    is_whole, trouble = False, None
    async with trio.open_nursery() as nursery:
        nursery.start_soon(watch)
        # Caught here, or the nursery would wrap it in a group.
        try:
            await fetch()
            is_whole = True
        except (Failure, OSError) as error:
            trouble = error
        nursery.cancel_scope.cancel()
    if trouble:
        raise trouble
    sizes = await trio.to_thread.run_sync(_sizes, copy)
    if not is_whole or sum(sizes.values()) > max_bytes:
        problem = f"That is over the {max_bytes / 2**20:,.0f} MB of SIM_MCP_ARTEFACT_MB."
        raise Failure(Code.TOO_LARGE, f"{problem} Pass a `path` to copy less.")
    return sizes


async def _fetch(devicectl: Devicectl, bundle_id: str, part: PurePosixPath, copy: Path) -> None:
    (copy / part).parent.mkdir(parents=True, exist_ok=True)
    await devicectl.copy_out(bundle_id, f"/{'/'.join(part.parts)}", copy / part)
    # A database's newest rows are in the files beside it.
    for end in ("-wal", "-shm", "-journal") if _is_database(copy / part) else ():
        try:
            await devicectl.copy_out(bundle_id, f"/{part}{end}", copy / f"{part}{end}")
        except Failure as failure:
            if failure.code != Code.NOT_FOUND:
                raise


def _is_database(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(_SQLITE)) == _SQLITE


def _sizes(folder: Path) -> dict[str, int]:
    sizes = {}
    for parent, _, names in os.walk(folder):
        for path in (Path(parent, name) for name in names):
            # One that is still arriving may be renamed.
            with suppress(FileNotFoundError):
                sizes[str(path.relative_to(folder))] = path.lstat().st_size
    return sizes
