"""Putting names, files and lines to the frames of a crash report.

Symbols are only ever taken from a file with the image's own UUID. Those of another build would
give answers that look right and are not.
"""

import logging
from collections.abc import Iterable, Mapping
from pathlib import Path

import trio
from msgspec.structs import replace

from sim_mcp.base.errors import Failure
from sim_mcp.core.lease.context import LeaseContext
from sim_mcp.features.apps import atos
from sim_mcp.features.apps.atos import Symbol, SymbolFile
from sim_mcp.features.apps.crash_watch import Runs
from sim_mcp.features.apps.installing.receipts import own_receipts
from sim_mcp.features.apps.model.crashes import Frame, Image, Report, is_system_path
from sim_mcp.host.runner import Runner

log = logging.getLogger(__name__)

SEARCH_SECONDS = 10
MAX_ADDRESSES = 2000

_DERIVED_DATA = "Library/Developer/Xcode/DerivedData"


async def symbolicated(lease: LeaseContext, report: Report) -> Report:
    """The report with what a matching dSYM adds to it. Without one, or on any failure, as it is.

    Symbols are sought beside each app that this lease installed, then in Xcode's DerivedData, and
    last in the installed bundles, as a debug build has no dSYM.
    """
    wanted = {image.uuid for image in unresolved_images(report)}
    if not wanted:
        return report
    beside = [Path(folder) for folder in Runs.of(lease).bundle_folders]
    bundles = [Path(receipt.copy.folder) for receipt in own_receipts(lease).values()]
    home = Path(lease.daemon.environment.get("HOME") or Path.home())
    with trio.move_on_after(SEARCH_SECONDS):
        symbol_files_by_uuid = await trio.to_thread.run_sync(
            _find, wanted, beside, bundles, home, abandon_on_cancel=True
        )
        try:
            return await resolved(lease.daemon.runner, report, symbol_files_by_uuid)
        except Failure as failure:
            log.warning("cannot symbolicate the crash of %s: %s", report.process, failure)
    return report


def unresolved_images(report: Report) -> list[Image]:
    """The developer's own images that have a frame without a line."""
    images = (f.image for f in (*report.exception_frames, *report.frames) if not f.line)
    own = {image for image in report.images if image.uuid and not is_system_path(image.path)}
    return [image for image in dict.fromkeys(images) if image and image in own]


def _find(
    wanted: set[str], beside: list[Path], bundles: list[Path], home: Path
) -> dict[str, SymbolFile]:
    def folders() -> Iterable[Path]:
        yield from beside
        yield from (home / _DERIVED_DATA).glob("*/Build/Products/*")
        yield from bundles

    found: dict[str, SymbolFile] = {}
    for folder in folders():
        found |= {
            symbol_file.uuid: symbol_file
            for symbol_file in atos.found_in(folder)
            if symbol_file.uuid in wanted - found.keys()
        }
        if len(found) == len(wanted):
            break
    return found


async def resolved(
    runner: Runner, report: Report, symbol_files_by_uuid: Mapping[str, SymbolFile]
) -> Report:
    stacks = (report.frames, report.exception_frames)
    # A deeper frame holds a return address, which may already belong to the next line or function.
    places = (
        [frame.address - (depth > 0) for depth, frame in enumerate(report.frames)],
        [frame.address - 1 for frame in report.exception_frames],
    )
    placed = [list(zip(*pair, strict=True)) for pair in zip(stacks, places, strict=True)]
    by_image: dict[Image, dict[int, None]] = {}
    for frame, place in (*placed[0], *placed[1]):
        if (
            frame.image
            and frame.image.uuid in symbol_files_by_uuid
            and place >= frame.image.base >= 0
        ):
            by_image.setdefault(frame.image, {})[place] = None

    symbols: dict[int, Symbol | None] = {}
    for image, wanted in by_image.items():
        symbol_file, addresses = symbol_files_by_uuid[image.uuid], list(wanted)[:MAX_ADDRESSES]
        lines = await atos.look_up(
            runner, symbol_file.file, addresses, symbol_file.arch, image.base
        )
        symbols |= zip(addresses, map(atos.parse_symbol, lines), strict=True)
    frames, thrown = (
        tuple(_named(frame, place, symbols.get(place)) for frame, place in stack)
        for stack in placed
    )
    return replace(report, frames=frames, exception_frames=thrown)


def _named(frame: Frame, place: int, symbol: Symbol | None) -> Frame:
    if not symbol or (frame.symbol and not symbol.line):
        return frame
    offset = None if symbol.offset is None else symbol.offset + frame.address - place
    return replace(
        frame, symbol=symbol.name, symbol_offset=offset, file=symbol.file, line=symbol.line
    )
