"""The latest lines that a simulator's apps have printed."""

import re
from collections import deque
from collections.abc import Callable, Sequence
from datetime import datetime
from itertools import islice
from typing import NamedTuple

from sim_mcp.features.apps.model.crashes import shortened

LINES_KEPT = 2000
KEPT_WIDTH = 1000
LINES_IN_A_REPLY = 3
REPLY_WIDTH = 160

_LOG_ECHO = re.compile(r"\d{4}-\d\d-\d\d [\d:.+-]+ .{1,255}?\[\d+:[0-9a-f]+\] ")
_TERM = re.compile(
    r"""\s*(?P<key>eventMessage|composedMessage|process)\s*(?P<test>CONTAINS|==?)"""
    r"""(?P<options>\[[cd]+\])?\s*(?P<quote>["'])(?P<text>(?:(?!(?P=quote))[^\\]|\\.)*)(?P=quote)"""
    r"""\s*(?:AND\b|&&|\Z)""",
    re.IGNORECASE,
)


class Line(NamedTuple):
    time: float
    process: str
    pid: int
    text: str

    def __str__(self) -> str:
        moment = datetime.fromtimestamp(self.time).astimezone()
        return f"{moment:%H:%M:%S} {self.process}[{self.pid}] {self.text}"


def echoes_the_log(text: str) -> bool:
    """NSLog writes each entry to stderr too."""
    return bool(_LOG_ECHO.match(text))


def line_filter(predicate: str | None, process: str | None) -> Callable[[Line], bool] | None:
    """A log filter as a test of printed lines. None unless it is of texts, joined by AND."""
    terms, rest = [], predicate or ""
    while rest:
        if not (term := _TERM.match(rest)):
            return None
        terms.append(term)
        rest = rest[term.end() :]

    def holds(term: re.Match[str], line: Line) -> bool:
        wanted = re.sub(r"\\(.)", r"\1", term["text"])
        found = line.process if term["key"].lower() == "process" else line.text
        if "c" in (term["options"] or "").lower():
            wanted, found = wanted.casefold(), found.casefold()
        return wanted in found if term["test"].upper() == "CONTAINS" else wanted == found

    return lambda line: process in (None, line.process) and all(holds(t, line) for t in terms)


class PrintedLines:
    """Its size is bounded."""

    def __init__(self) -> None:
        self._lines: deque[Line] = deque(maxlen=LINES_KEPT)
        self._untold = 0

    def add(self, time: float, process: str, pid: int, texts: Sequence[str]) -> None:
        self._untold += len(texts)
        for text in texts[-LINES_KEPT:]:
            self._lines.append(Line(time, process, pid, shortened(text, KEPT_WIDTH)))

    def since(self, time: float) -> list[Line]:
        return [line for line in self._lines if line.time >= time]

    def take(self) -> list[str]:
        """The latest few that no reply has carried."""
        untold, self._untold = self._untold, 0
        latest = list(islice(reversed(self._lines), min(untold, LINES_IN_A_REPLY)))
        shown = [shortened(line.text, REPLY_WIDTH) for line in reversed(latest)]
        rest = untold - len(shown)
        return [f"… {rest:,} more; see sim_log_show", *shown] if rest else shown

    def clear(self) -> None:
        self._lines.clear()
        self._untold = 0
