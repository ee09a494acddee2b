"""What the parsers of xcodebuild's logs share. A log of any size costs them the same memory."""

import re
from collections import deque

from msgspec import Struct

LONGEST_LINE = 16_000
"""In bytes. Only compilers' command lines are longer, and their ends say nothing."""
LONGEST_MESSAGE = 1500

_COLOUR = re.compile(r"\x1b\[[0-9;]{0,20}[A-Za-z]")
_PLACE = re.compile(r"(.+?):(\d{1,9})(?::\d{1,9})?")
_CLOSING = re.compile(r"\*\* [A-Z ]+ (SUCCEEDED|FAILED|INTERRUPTED) \*\*")


class Problem(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """An error or a warning, with its place if it has one."""

    file: str | None = None
    line: int | None = None
    message: str

    @classmethod
    def at(cls, place: str, message: str) -> "Problem":
        """`place` is `PATH:LINE`, `PATH:LINE:COLUMN` or a path."""
        found = _PLACE.fullmatch(place)
        file, line = (found[1], int(found[2])) if found else (place, 0)
        known = file if file not in ("", "<unknown>") else None
        return cls(file=known, line=(known and line) or None, message=shortened(message))

    def continued(self, more: str) -> "Problem":
        return Problem(file=self.file, line=self.line, message=shortened(f"{self.message}\n{more}"))


def shortened(text: str, limit: int = LONGEST_MESSAGE) -> str:
    return text if len(text) <= limit else f"{text[: limit - 1]}…"


class Log:
    """A parser that is fed a log's bytes in pieces of any size."""

    def __init__(self) -> None:
        self.size = 0
        self.closing: str | None = None
        """SUCCEEDED, FAILED or INTERRUPTED, once xcodebuild has said so."""
        self._last_lines: deque[str] = deque(maxlen=5)
        self._rest = b""

    def feed(self, chunk: bytes) -> None:
        self.size += len(chunk)
        *whole, rest = (self._rest + chunk).split(b"\n")
        self._rest = rest[:LONGEST_LINE]
        for raw in whole:
            line = raw[:LONGEST_LINE].decode(errors="replace").lstrip("\ufeff\u200b")
            if not (line := (_COLOUR.sub("", line) if "\x1b" in line else line).rstrip()):
                continue
            if line[0] == "*" and (closing := _CLOSING.match(line)):
                self.closing = closing[1]
            else:
                self._last_lines.append(line)
            self._read(line)

    def end(self) -> None:
        """Take in a last line that was never finished."""
        if self._rest:
            self.feed(b"\n")

    @property
    def tail(self) -> str:
        return "\n".join(shortened(line.strip(), 250) for line in self._last_lines)

    def _read(self, line: str) -> None:
        """Take in a line that is not blank."""
        raise NotImplementedError
