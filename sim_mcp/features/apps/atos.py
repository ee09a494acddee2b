"""`atos`, and the files that it reads symbols from."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from msgspec import Struct

from sim_mcp.base.errors import Failure
from sim_mcp.features.apps.model import macho
from sim_mcp.features.apps.model.crashes import DEBUG_DYLIB
from sim_mcp.host.programs import XCRUN, Program
from sim_mcp.host.runner import Runner

_RESOLVED = re.compile(
    r"(?!0x)(?P<name>.+) \(in .+?\)(?: \((?P<file>.+):(?P<line>\d+)\)| \+ (?P<offset>\d+))?"
)

ATOS = Program("atos", XCRUN.install)


class SymbolFile(Struct, frozen=True):
    """One architecture's part of a file with symbols."""

    file: Path
    uuid: str
    arch: str


class Symbol(Struct, frozen=True):
    name: str
    offset: int | None
    file: str | None
    line: int | None


def _candidates(path: Path) -> list[Path]:
    if path.suffix == ".app" and path.is_dir():
        found = [path / path.stem, *path.glob(f"*{DEBUG_DYLIB}")]
    elif path.is_file():
        found = [path, Path(f"{path}{DEBUG_DYLIB}")]
    else:
        inside = "Contents/Resources/DWARF/*"
        found = [*path.glob(inside), *path.glob(f"*.dSYM/{inside}")]
    return sorted(file for file in found if file.is_file())


def found_in(path: Path) -> list[SymbolFile]:
    """The symbols of a binary, an app, a dSYM or a folder of dSYMs. This blocks.

    What cannot be read holds none. A debug build's stub gives way to the code beside it.
    """
    found = []
    with suppress(OSError):
        for file in _candidates(path):
            with file.open("rb") as opened:
                archs = macho.architectures(partial(_read, opened.fileno()))
            found += [SymbolFile(file, uuid, arch) for uuid, arch in archs.items()]
    files = {each.file for each in found}
    return [each for each in found if Path(f"{each.file}{DEBUG_DYLIB}") not in files]


def _read(descriptor: int, offset: int, size: int) -> bytes:
    return os.pread(descriptor, size, offset)


async def look_up(
    runner: Runner, file: Path, addresses: Sequence[int], arch: str | None, load: int | None
) -> list[str]:
    """One line for each address."""
    options = ["-o", str(file)]
    options += ["-arch", arch] if arch else []
    options += ["-l", hex(load)] if load is not None else []
    done = await runner.run(ATOS, *options, *map(hex, addresses))
    lines = [line for line in done.text.splitlines() if line.strip()]
    if done.status != 0 or len(lines) != len(addresses):
        advice = "Check that the file is a Mach-O binary or dSYM, and its architecture."
        raise Failure("atos_failed", f"`atos` failed: {done.complaint.rstrip('.')}. {advice}")
    return lines


def parse_symbol(line: str) -> Symbol | None:
    """The symbol in a line from atos, or None if it could not resolve the address."""
    if not (found := _RESOLVED.fullmatch(line)):
        return None
    offset = int(found["offset"]) if found["offset"] else None
    # Code that the compiler made up has line 0.
    number = int(found["line"] or 0) or None
    return Symbol(found["name"], offset, found["file"] if number else None, number)
