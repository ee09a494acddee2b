"""Turning addresses, or a whole crash report, into functions and lines."""

import re
from pathlib import Path
from typing import Annotated

import trio
from msgspec import Meta

from sim_mcp.base.actions import Action
from sim_mcp.base.errors import Code, Failure
from sim_mcp.core.actor import PATIENCE
from sim_mcp.core.daemon import Daemon
from sim_mcp.features.apps import atos
from sim_mcp.features.apps.atos import SymbolFile
from sim_mcp.features.apps.model.crash_formats import UnreadableReport, parse_report
from sim_mcp.features.apps.model.crashes import Report, is_system_path, shortened, stack_lines
from sim_mcp.features.apps.symbols import resolved, unresolved_images
from sim_mcp.toolkit import Arguments, Effect, Fields, Toolset, absolute_path, doc, perform
from sim_mcp.toolkit.arguments import invalid

toolset = Toolset("debug")

MAX_ADDRESSES = 100
MAX_REPORT_BYTES = 16 * 2**20
MAX_FRAMES = 40


class Symbolicate(Arguments):
    """Resolve hex addresses (pcs), or a crash report, to functions and lines with atos."""

    pcs: tuple[str, ...] = ()
    report: Annotated[str | None, doc("Path of an .ips or .crash file")] = None
    binary: str | None = None
    dsym: Annotated[str | None, doc("A .dSYM or a folder of them, instead of binary")] = None
    arch: Annotated[str, Meta(pattern=r"\A\w{1,20}\Z")] | None = None
    load_addr: str | None = None
    lease_id: str | None = None


@toolset.tool(Effect.READS)
async def symbolicate(daemon: Daemon, args: Symbolicate) -> Fields:
    if bool(args.pcs) == bool(args.report):
        raise invalid("Pass exactly one of pcs and report.")
    name, given = ("dsym", args.dsym) if args.dsym else ("binary", args.binary)
    if not given:
        raise invalid("Pass binary or dsym: the file that holds the symbols.")
    path = absolute_path(name, given)

    async def work(_: object = None) -> Fields:
        with trio.move_on_after(PATIENCE - 1):
            symbol_files_by_uuid = await _builds(name, path)
            if args.dsym and args.binary:
                symbol_files_by_uuid = _of_binary(
                    symbol_files_by_uuid, await _builds("binary", Path(args.binary)), path
                )
            if args.report:
                return await _report(
                    daemon, absolute_path("report", args.report), symbol_files_by_uuid, path
                )
            return await _addresses(daemon, args, symbol_files_by_uuid)
        raise Failure(Code.TIMEOUT, f"atos did not finish reading {path}. Try again.")

    if not args.lease_id:
        return await work()
    action = Action("symbolicate", path.name[:200])
    return await perform(daemon, args.lease_id, action, work, is_input=False)


async def _builds(name: str, given: Path) -> list[SymbolFile]:
    path = absolute_path(name, str(given))
    if symbol_files_by_uuid := await trio.to_thread.run_sync(
        atos.found_in, path, abandon_on_cancel=True
    ):
        return symbol_files_by_uuid
    raise invalid(
        f"`{name}` {str(path)[:300]} is missing, or is neither a Mach-O file nor a dSYM. Pass the "
        "executable inside the .app, or the .dSYM of its build."
    )


def _mismatch(path: Path, symbol_files_by_uuid: list[SymbolFile], needed: list[str]) -> Failure:
    has = ", ".join(
        f"{symbol_file.uuid} ({symbol_file.arch})" for symbol_file in symbol_files_by_uuid[:4]
    )
    return Failure(
        "uuid_mismatch",
        f"{path.name} is of another build: it has {has}, and this needs {', '.join(needed[:4])}. "
        "Its symbols would be wrong. Pass the dSYM of the same build.",
        outcome="refused",
    )


def _of_binary(
    symbol_files_by_uuid: list[SymbolFile], binary: list[SymbolFile], path: Path
) -> list[SymbolFile]:
    uuids = [symbol_file.uuid for symbol_file in binary]
    if not (
        matching := [
            symbol_file for symbol_file in symbol_files_by_uuid if symbol_file.uuid in uuids
        ]
    ):
        raise _mismatch(path, symbol_files_by_uuid, uuids)
    return matching


def _address(name: str, text: str) -> int:
    if not re.fullmatch(r"(0[xX])?[0-9a-fA-F]{1,16}", text.strip()):
        raise invalid(f"`{name}` has {text[:50]!r}. Give addresses as hex text, like 0x100003f2c.")
    return int(text, 16)


async def _addresses(
    daemon: Daemon, args: Symbolicate, symbol_files_by_uuid: list[SymbolFile]
) -> Fields:
    words = [word for text in args.pcs for word in text.replace(",", " ").split()]
    if not 1 <= len(words) <= MAX_ADDRESSES:
        raise invalid(f"`pcs` takes 1 to {MAX_ADDRESSES} addresses.")
    addresses = [_address("pcs", word) for word in words]
    load = _address("load_addr", args.load_addr) if args.load_addr else None
    chosen = [
        symbol_file for symbol_file in symbol_files_by_uuid if args.arch in (None, symbol_file.arch)
    ]
    if len({symbol_file.file for symbol_file in chosen}) != 1:
        held = ", ".join(
            f"{symbol_file.file.name} ({symbol_file.arch})"
            for symbol_file in symbol_files_by_uuid[:10]
        )
        raise invalid(f"The symbols are for {held}. Choose one with `arch` and `binary`.")
    file, arch = chosen[0].file, chosen[0].arch if len(chosen) == 1 else None
    lines = await atos.look_up(daemon.runner, file, addresses, arch, load)
    hint = "Nothing resolved. For addresses from a crash, pass the image's load_addr."
    return {
        "binary": str(file),
        "addresses": list(map(hex, addresses)),
        "symbols": [shortened(line, 500) for line in lines],
        "note": None if any(map(atos.parse_symbol, lines)) else hint,
    }


def _read_report(path: Path) -> Report:
    try:
        if not path.is_file() or path.stat().st_size > MAX_REPORT_BYTES:
            raise UnreadableReport(f"is not a file of at most {MAX_REPORT_BYTES // 2**20} MiB")
        return parse_report(path.read_bytes())
    except (UnreadableReport, OSError) as error:
        raise invalid(f"`report` {str(path)[:300]}: {str(error).rstrip('.')}.") from error


async def _report(
    daemon: Daemon, file: Path, symbol_files_by_uuid: list[SymbolFile], path: Path
) -> Fields:
    report = await trio.to_thread.run_sync(_read_report, file, abandon_on_cancel=True)
    by_uuid = {symbol_file.uuid: symbol_file for symbol_file in symbol_files_by_uuid}
    if not any(image.uuid in by_uuid for image in report.images):
        own = [image for image in report.images if not is_system_path(image.path)]
        needed = [f"{image.uuid} ({image.name})" for image in own or report.images if image.uuid]
        raise _mismatch(path, symbol_files_by_uuid, needed or ["a report that lists its images"])
    report = await resolved(daemon.runner, report, by_uuid)
    missing = [f"{i.name} {i.uuid}" for i in unresolved_images(report) if i.uuid not in by_uuid]
    longest = max(len(report.frames), len(report.exception_frames))
    return {
        "process": report.process,
        "exception": report.exception,
        "reason": report.reason and shortened(report.reason, 2000),
        "thrown_at": stack_lines(report.exception_frames, MAX_FRAMES, 200) or None,
        "thread": report.thread,
        "frames": stack_lines(report.frames, MAX_FRAMES, 200),
        "left_out": f"{longest - MAX_FRAMES} deeper frames" if longest > MAX_FRAMES else None,
        "needs_dsym": missing[:10] or None,
    }
