"""A JPEG's size and orientation, which are read and set without decoding it."""

import struct

_START = b"\xff\xd8"
_EXIF = 0xE1
_FRAMES = (0xC0, 0xC1, 0xC2)
_ORIENTATIONS = {1: 6, 2: 3, 3: 8}
"""EXIF's numbers, by quarter turns clockwise."""


def size_of(jpeg: bytes) -> tuple[int, int] | None:
    """The width and the height, or None if it is no JPEG."""
    at = len(_START)
    while jpeg.startswith(_START) and at + 9 <= len(jpeg) and jpeg[at] == 0xFF:
        marker, length, _, height, width = struct.unpack_from(">xBHBHH", jpeg, at)
        if marker in _FRAMES:
            return width, height
        at += 2 + length
    return None


def turned(jpeg: bytes, quarters: int) -> bytes:
    """The same picture, marked to be shown turned clockwise. Readers heed the first such mark."""
    tag = struct.pack(">2sHIHHHIHHI", b"MM", 42, 8, 1, 0x112, 3, 1, _ORIENTATIONS[quarters], 0, 0)
    exif = b"Exif\0\0" + tag
    return _START + struct.pack(">BBH", 0xFF, _EXIF, len(exif) + 2) + exif + jpeg[len(_START) :]
