"""The source of a debugged program, where it is on this machine."""

from contextlib import suppress
from pathlib import Path

from sim_mcp.core.remote import calling_machine

MAX_SOURCE_BYTES = 8 * 2**20


def source_line(file: str, number: int) -> str | None:
    """One line of a source file, or None if it is not on this machine. This blocks."""
    if calling_machine():
        # A file of ours at the same path would be of another checkout.
        return None
    path = Path(file)
    with suppress(OSError, ValueError, IndexError):
        if path.is_absolute() and path.is_file() and path.stat().st_size <= MAX_SOURCE_BYTES:
            line = path.read_bytes().splitlines()[number - 1]
            return line.decode("utf-8-sig", errors="replace").strip()
    return None
