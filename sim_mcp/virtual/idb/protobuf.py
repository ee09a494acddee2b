"""Protocol buffers as dicts, for the messages in `messages`.

As in proto3, a field that was not sent is absent, and an unknown field is skipped. An enum's value
is its name, or its number if it has no name.
"""

from __future__ import annotations

import struct

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any, TypeAlias

    from ..files import Json

    # By field number: a name, and a Python type, a list of one, an enum's names or a message.
    Message: TypeAlias = dict[int, tuple[str, Any]]

_VARINT, _EIGHT_BYTES, _DELIMITED, _FOUR_BYTES = 0, 1, 2, 5


def decode(message: Message, data: bytes) -> Json:
    """Raises ValueError for bytes that are no such message."""
    found: Json = {}
    for number, wire, raw in _fields(data):
        if number not in message:
            continue
        name, kind = message[number]
        if isinstance(kind, list):
            found.setdefault(name, []).append(_value(kind[0], wire, raw))
        else:
            found[name] = _value(kind, wire, raw)
    return found


def _fields(data: bytes) -> Iterator[tuple[int, int, Any]]:
    at = 0
    while at < len(data):
        tag, at = _read_varint(data, at)
        number, wire = divmod(tag, 8)
        if wire == _VARINT:
            value, at = _read_varint(data, at)
            yield number, wire, value
            continue
        if wire == _DELIMITED:
            size, at = _read_varint(data, at)
        elif wire in (_EIGHT_BYTES, _FOUR_BYTES):
            size = 8 if wire == _EIGHT_BYTES else 4
        else:
            raise ValueError(f"wire type {wire}")
        if at + size > len(data):
            raise ValueError("a field is cut short")
        yield number, wire, data[at : at + size]
        at += size


def _read_varint(data: bytes, at: int) -> tuple[int, int]:
    value = 0
    for count, byte in enumerate(data[at : at + 10]):
        value |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return value, at + count + 1
    raise ValueError("a number is cut short")


def _wire_type(kind: Any) -> int:
    if kind is float:
        return _EIGHT_BYTES
    return _VARINT if kind in (int, bool) or isinstance(kind, tuple) else _DELIMITED


def _value(kind: Any, wire: int, raw: Any) -> Any:
    if wire != _wire_type(kind):
        raise ValueError(f"a field has the wire type {wire}")
    if isinstance(kind, dict):
        return decode(kind, raw)
    if isinstance(kind, tuple):
        return kind[raw] if raw < len(kind) else raw
    if kind is float:
        return struct.unpack("<d", raw)[0]
    return raw.decode() if kind is str else kind(raw)


def encode(message: Message, fields: Json) -> bytes:
    parts = []
    for number, (name, kind) in message.items():
        if (value := fields.get(name)) is None:
            continue
        wire = _wire_type(kind)
        if wire == _VARINT:
            raw = _varint(kind.index(value) if isinstance(kind, tuple) else value)
        elif wire == _EIGHT_BYTES:
            raw = struct.pack("<d", value)
        else:
            raw = encode(kind, value) if isinstance(kind, dict) else value
            raw = raw.encode() if isinstance(raw, str) else raw
            raw = _varint(len(raw)) + raw
        # Zeros are left out, which a reader has to expect.
        if value or isinstance(kind, dict):
            parts += [_varint(8 * number + wire), raw]
    return b"".join(parts)


def _varint(value: int) -> bytes:
    digits = bytearray()
    while value >= 0x80:
        digits.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*digits, value])
