"""What the JSON and TOML editors, and those who use them, share."""

import re
from typing import Any

SERVER = "apple-debug"
"""The key of our entry."""

Keys = tuple[str, ...]
"""The way to a value, from the top of a document."""

NEWLINE = re.compile(r"\r\n|\n|\r")


class Malformed(Exception):
    """A file that cannot be edited. The message quotes nothing, as the text holds secrets."""


def value_at(data: Any, keys: Keys) -> Any:
    """None if there is no such value."""
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data


def newline_of(text: str) -> str:
    """Where line endings are mixed, the last, as additions go at the end."""
    return "\r\n" if text[: text.rfind("\n") + 1].endswith("\r\n") else "\n"


def splice(text: str, start: int, end: int, new: str = "") -> str:
    return text[:start] + new + text[end:]


def before_blanks(text: str, position: int) -> int:
    """Step back over spaces and tabs."""
    return len(text[:position].rstrip(" \t"))


def before_newline(text: str, position: int) -> int:
    """Step back over one line ending, if there is one."""
    return len(text[:position].removesuffix("\n").removesuffix("\r"))
