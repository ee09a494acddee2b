"""The unified log as text: filters for it, and keeping the useful part of a great deal of it."""

import re
from collections import deque

from sim_mcp.base.errors import Failure
from sim_mcp.features.apps.model.crashes import shortened

_LITERAL = re.compile(r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'""", re.DOTALL)
_PREAMBLE = re.compile(
    r"(?:(?:getpwuid_r did not|Filtering the log data|Skipping \w+|Timestamp +Ty ).*\n)*"
)
_ENTRY = re.compile(
    r"^\d{4}-\d\d-\d\d [\d:.]+ (?P<type>[A-Z][a-z]?) +.{1,255}?\[(?P<pid>\d{1,10}):[0-9a-f]+\] "
    r"(?P<text>.*)",
    re.MULTILINE,
)
_VARYING = re.compile(r"[0-9A-Fa-f]{8}-[0-9A-Fa-f-]{27}|0x[0-9a-fA-F]+|\d+")

# Swift and Objective-C log why they stop an app at the default level, and leave it out of the
# crash report.
_LAST_WORDS = ("Fatal error", "Precondition failed", "Assertion failed", "Terminating app due to")


def quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


TROUBLE_IN_APPS = (
    'processImagePath CONTAINS "/Containers/Bundle/Application/" AND '
    "(messageType == error OR messageType == fault OR "
    + " OR ".join(f"eventMessage CONTAINS {quoted(words)}" for words in _LAST_WORDS)
    + ")"
)


def combined_filter(predicate: str | None, process: str | None) -> str | None:
    """The brackets keep an OR from swallowing the process, and a dash from becoming a flag."""
    terms = [] if predicate is None else [f"({_checked(predicate)})"]
    terms += [f"process == {quoted(process)}"] if process else []
    return " AND ".join(terms) or None


def _checked(predicate: str) -> str:
    def refusal(problem: str) -> Failure:
        example = 'eventMessage CONTAINS "sync"'
        message = f"`predicate` {problem}. It should look like: {example}"
        return Failure("invalid_argument", message, outcome="refused")

    if not predicate.strip():
        raise refusal("is empty")
    depth = 0
    for character in _LITERAL.sub("", predicate):
        if character in "\"'":
            raise refusal(f"has an unclosed {character}")
        depth += (character == "(") - (character == ")")
        if depth < 0:
            break
    if depth:
        raise refusal("has unbalanced brackets")
    return predicate.strip()


class Tail:
    """The end of a log of any length."""

    def __init__(self, max_chars: int) -> None:
        self._max_chars = max_chars
        self._pieces: deque[str] = deque()
        self._held = 0
        self._dropped = 0

    def add(self, lines: str) -> None:
        if not self._held and (preamble := _PREAMBLE.match(lines)):
            lines = lines[preamble.end() :]
        if lines:
            self._pieces.append(lines)
            self._held += len(lines)
        while self._pieces and self._held - len(self._pieces[0]) >= self._max_chars:
            oldest = len(self._pieces.popleft())
            self._held -= oldest
            self._dropped += oldest

    @property
    def truncated(self) -> bool:
        return self._held + self._dropped > self._max_chars

    def text(self, advice: str) -> str:
        text = "".join(self._pieces)
        if self.truncated:
            total = self._held + self._dropped
            room = self._max_chars - len(f"…[truncated {total} chars] {advice}\n")
            # A last line that is longer than the room is better cut than left out.
            text = text[-room:].partition("\n")[2] or text[-room:]
            text = f"…[truncated {total - len(text)} chars] {advice}\n{text}"
        return text.removesuffix("\n")


class LoggedErrors:
    """What one process has logged as errors and faults since they were last taken."""

    DISTINCT = 50
    WIDTH = 1000

    def __init__(self) -> None:
        self.last_words: str | None = None
        self._by_shape: dict[str, tuple[str, int]] = {}
        self._overflow = 0

    def add(self, kind: str, text: str) -> None:
        if has_last_words(text):
            self.last_words = shortened(text.removeprefix("(libswiftCore.dylib) "), self.WIDTH)
        if kind not in ("E", "F"):
            return
        line = shortened(f"{'fault' if kind == 'F' else 'error'}: {text}", self.WIDTH)
        shape = _VARYING.sub("#", line)
        room = self.DISTINCT // 2 if _is_apples(line) else self.DISTINCT
        if shape in self._by_shape or len(self._by_shape) < room:
            _, count = self._by_shape.pop(shape, ("", 0))
            self._by_shape[shape] = (line, count + 1)
        else:
            self._overflow += 1

    def take(self, limit: int, width: int) -> tuple[list[str], int]:
        """The latest `limit` lines and the count of the rest. The frameworks' give way first."""
        rows = sorted(self._by_shape.values(), key=lambda row: not _is_apples(row[0]))
        cut = max(len(rows) - limit, 0)
        rest = self._overflow + sum(count for _, count in rows[:cut])
        self._by_shape, self._overflow = {}, 0
        lines = [shortened(line, width) + (f" (×{n})" if n > 1 else "") for line, n in rows[cut:]]
        return lines, rest


def _is_apples(line: str) -> bool:
    return "[com.apple." in line[:80]


def has_last_words(text: str) -> bool:
    return any(words in text for words in _LAST_WORDS)


def last_fatal_line(lines: str) -> str:
    """The last fatal line, found without parsing, so that it costs little in a flood."""
    if (place := max(map(lines.rfind, _LAST_WORDS))) < 0:
        return ""
    return lines[lines.rfind("\n", 0, place) + 1 :].partition("\n")[0]


def entries(lines: str) -> list[tuple[int, str, str]]:
    """The pid, the type and the first line of each entry in the compact style."""
    return [(int(found["pid"]), found["type"], found["text"]) for found in _ENTRY.finditer(lines)]
