"""What a tool answers, and keeping that within its limit."""

from collections.abc import Iterable
from typing import Any

import msgspec
from msgspec import Struct

Fields = dict[str, Any]

MAX_CHARS = 20_000


class Picture(Struct, frozen=True):
    data: bytes
    mime_type: str = "image/png"


class Answer(Struct, frozen=True):
    """A tool's reply. `fields` open it as a JSON object, without those that are None."""

    fields: Fields
    text: str | None = None
    picture: Picture | None = None


def present(fields: Fields) -> Fields:
    return {name: value for name, value in fields.items() if value is not None}


def fit_rows(name: str, rows: Iterable[Fields], count: int, max_chars: int) -> Fields:
    """A list field with as many of its `count` rows as fit, and a note if that is not all."""
    shown: list[Fields] = []
    for row in map(present, rows):
        max_chars -= len(msgspec.json.encode(row).decode()) + 1
        if max_chars < 0:
            note = f"{count - len(shown)} more {name}; raise max_chars to see them"
            return {name: shown, "left_out": note}
        shown.append(row)
    return {name: shown}


def cut_lines(text: str, max_chars: int, advice: str) -> str:
    """The start of `text`, cut at a whole line, with a last line that says what is missing."""
    if len(text) <= max_chars:
        return text
    note = f"… {{:,}} more lines. {advice}"
    kept = text[: max(max_chars - len(note) - 10, 0)].rpartition("\n")[0]
    missing = text.count("\n", len(kept)) + (not kept)
    return f"{kept}\n{note.format(missing)}".lstrip("\n")
