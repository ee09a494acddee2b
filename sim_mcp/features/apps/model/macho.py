"""Which builds a Mach-O file holds. A binary, its dSYM and its crash reports share a UUID."""

import struct
from collections.abc import Callable
from uuid import UUID

Read = Callable[[int, int], bytes]
"""Takes an offset and a size."""

_THIN = b"\xcf\xfa\xed\xfe"
_FAT_ROWS = {b"\xca\xfe\xba\xbe": ">8xI8x", b"\xca\xfe\xba\xbf": ">8xQ16x"}
_MAX_SLICES = 16
_MAX_COMMAND_BYTES = 2**20
_LC_UUID = 0x1B
_X86_64, _ARM64 = 0x01000007, 0x0100000C
_ARCHS = {(_X86_64, 8): "x86_64h", (_ARM64, 2): "arm64e"}


def architectures(read: Read) -> dict[str, str]:
    """The architecture of each 64-bit slice, by its UUID. Any other kind of file has none."""
    try:
        offsets = [0]
        if row := _FAT_ROWS.get(read(0, 4)):
            count = min(int.from_bytes(read(4, 4)), _MAX_SLICES)
            table = read(8, count * struct.calcsize(row))
            offsets = [offset for (offset,) in struct.iter_unpack(row, table)]
        return dict(filter(None, (_slice(read, offset) for offset in offsets)))
    except (struct.error, ValueError, OverflowError):
        return {}


def _slice(read: Read, offset: int) -> tuple[str, str] | None:
    magic, cpu, subtype, size = struct.unpack("<4sII8xI8x", read(offset, 32))
    if magic != _THIN or cpu not in (_X86_64, _ARM64):
        return None
    arch = _ARCHS.get((cpu, subtype & 0xFF), "arm64" if cpu == _ARM64 else "x86_64")
    commands, at = read(offset + 32, min(size, _MAX_COMMAND_BYTES)), 0
    while at < len(commands):
        kind, length = struct.unpack_from("<II", commands, at)
        if kind == _LC_UUID:
            return str(UUID(bytes=commands[at + 8 : at + 24])).upper(), arch
        at += max(length, 8)
    return None
