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
from sim_mcp.features.apps.sending import symbol_files
from sim_mcp.features.apps.symbols import resolved, unresolved_images
from sim_mcp.toolkit import Arguments, Effect, Fields, Toolset, absolute_path, doc, perform
from sim_mcp.toolkit.arguments import invalid
from sim_mcp.toolkit.remote import Remote, one_file

toolset = Toolset("debug")

MAX_ADDRESSES = 100
MAX_REPORT_BYTES = 16 * 2**20
MAX_FRAMES = 40
_INPUTS = {"report": one_file, "binary": symbol_files, "dsym": symbol_files}


class Symbolicate(Arguments):
    """Resolve hex addresses (pcs), or a crash report, to functions and lines with atos."""

    pcs: tuple[str, ...] = ()
    report: Annotated[str | None, doc("Path of an .ips or .crash file")] = None
    binary: Annotated[str | None, doc("The .app, or a Mach-O file")] = None
    dsym: Annotated[str | None, doc("A .dSYM or a folder of them, instead of binary")] = None
    arch: Annotated[str, Meta(pattern=r"\A\w{1,20}\Z"), doc("Such as arm64")] | None = None
    load_addr: Annotated[str | None, doc("Of the image that pcs are in")] = None
    lease_id: str | None = None


@toolset.tool(Effect.READS, remote=Remote(inputs=_INPUTS))
async def symbolicate(daemon: Daemon, args: Symbolicate) -> Fields:
    if bool(args.pcs) == bool(args.report):
        raise invalid("Pass exactly one of pcs and report.")
    name, given = ("dsym", args.dsym) if args.dsym else ("binary", args.binary)
    if not given:
        raise invalid("Pass binary or dsym: the file that holds the symbols.")
    path = absolute_path(name, given)

    async def work(_: object = None) -> Fields:
        with trio.move_on_after(PATIENCE - 1):
            files = await _builds(name, path)
            if args.dsym and args.binary:
                files = _of_binary(files, await _builds("binary", Path(args.binary)), path)
            if args.report:
                return await _report(daemon, absolute_path("report", args.report), files, path)
            return await _addresses(daemon, args, files)
        raise Failure(Code.TIMEOUT, f"atos did not finish reading {path}. Try again.")

    if not args.lease_id:
        return await work()
    action = Action("symbolicate", path.name[:200])
    return await perform(daemon, args.lease_id, action, work, is_input=False)


async def _builds(name: str, given: Path) -> list[SymbolFile]:
    path = absolute_path(name, str(given))
    if files := await trio.to_thread.run_sync(atos.found_in, path, abandon_on_cancel=True):
        return files
    raise invalid(
        f"`{name}` {str(path)[:300]} is missing, or is no app, Mach-O file or dSYM. Pass the .app, "
        "or the .dSYM of its build. A debug build has no dSYM, and its code is in NAME.debug.dylib."
    )


def _mismatch(path: Path, files: list[SymbolFile], needed: list[str]) -> Failure:
    has = ", ".join(f"{each.uuid} ({each.arch})" for each in files[:4])
    return Failure(
        "uuid_mismatch",
        f"{path.name} is of another build: it has {has}, and this needs {', '.join(needed[:4])}. "
        "Its symbols would be wrong. Pass the dSYM of the same build.",
        outcome="refused",
    )


def _of_binary(files: list[SymbolFile], binary: list[SymbolFile], path: Path) -> list[SymbolFile]:
    uuids = [each.uuid for each in binary]
    if not (matching := [each for each in files if each.uuid in uuids]):
        raise _mismatch(path, files, uuids)
    return matching


def _address(name: str, text: str) -> int:
    if not re.fullmatch(r"(0[xX])?[0-9a-fA-F]{1,16}", text.strip()):
        raise invalid(f"`{name}` has {text[:50]!r}. Give addresses as hex text, like 0x100003f2c.")
    return int(text, 16)


async def _addresses(daemon: Daemon, args: Symbolicate, files: list[SymbolFile]) -> Fields:
    words = [word for text in args.pcs for word in text.replace(",", " ").split()]
    if not 1 <= len(words) <= MAX_ADDRESSES:
        raise invalid(f"`pcs` takes 1 to {MAX_ADDRESSES} addresses.")
    addresses = [_address("pcs", word) for word in words]
    load = _address("load_addr", args.load_addr) if args.load_addr else None
    chosen = [each for each in files if args.arch in (None, each.arch)]
    if len({each.file for each in chosen}) != 1:
        held = ", ".join(f"{each.file.name} ({each.arch})" for each in files[:10])
        raise invalid(f"The symbols are for {held}. Choose one with `arch` and `binary`.")
    file, arch = chosen[0].file, chosen[0].arch if len(chosen) == 1 else None
    lines = await atos.look_up(daemon.runner, file, addresses, arch, load)
    hint = f"Nothing resolved. For addresses from a crash, pass the load_addr of {file.name}."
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


async def _report(daemon: Daemon, file: Path, files: list[SymbolFile], path: Path) -> Fields:
    report = await trio.to_thread.run_sync(_read_report, file, abandon_on_cancel=True)
    by_uuid = {each.uuid: each for each in files}
    if not any(image.uuid in by_uuid for image in report.images):
        own = [image for image in report.images if not is_system_path(image.path)]
        needed = [f"{image.uuid} ({image.name})" for image in own or report.images if image.uuid]
        raise _mismatch(path, files, needed or ["a report that lists its images"])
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
