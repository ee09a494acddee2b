"""The unified log as text: filters for it, and keeping the useful part of a great deal of it."""

import re
from collections import deque
from dataclasses import dataclass

from sim_mcp.base.errors import Failure
from sim_mcp.features.apps.model.crashes import shortened

_LITERAL = re.compile(r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'""", re.DOTALL)
_PREAMBLE = re.compile(
    r"(?:(?:getpwuid_r did not|Filtering the log data|Skipping \w+|Timestamp +Ty ).*\n)*"
)
_ENTRY = re.compile(
    r"^\d{4}-\d\d-\d\d [\d:.]+ (?P<type>[A-Z][a-z]?) +(?P<process>.{1,255}?)"
    r"\[(?P<pid>\d{1,10}):[0-9a-f]+\] ",
    re.MULTILINE,
)
_STACK_FRAME = re.compile(r"#\d+ |at |\d+ +\S.*? 0x[0-9a-f]+ |<asynchronous|\*\*\* First throw")
_RULES = re.compile("[═╡╞]+")
_VARYING = re.compile(r"[0-9A-Fa-f]{8}-[0-9A-Fa-f-]{27}|0x[0-9a-fA-F]+|\d+")

# Swift and Objective-C log why they stop an app at the default level, and leave it out of the
# crash report.
_LAST_WORDS = ("Fatal error", "Precondition failed", "Assertion failed", "Terminating app due to")
# Flutter logs at the default level too: what Dart prints, and with it the errors that it caught.
_DART_PRINT = "flutter: "
_FLUTTER_REPORT = "EXCEPTION CAUGHT BY"
_FLUTTER_ERRORS = ("Unhandled Exception:", "Another exception was thrown", _FLUTTER_REPORT)

LINES_OF_AN_ERROR = 5
_LONGEST_ENTRY = 8000


def quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


TROUBLE_IN_APPS = (
    'processImagePath CONTAINS "/Containers/Bundle/Application/" AND '
    "(messageType == error OR messageType == fault OR "
    + " OR ".join(
        f"eventMessage CONTAINS {quoted(words)}"
        for words in (*_LAST_WORDS, _DART_PRINT, *_FLUTTER_ERRORS)
    )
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
        self.max_chars = max_chars
        self._pieces: deque[str] = deque()
        self._held = 0
        self._dropped = 0

    def add(self, lines: str) -> None:
        if not self._held and (preamble := _PREAMBLE.match(lines)):
            lines = lines[preamble.end() :]
        if lines:
            self._pieces.append(lines)
            self._held += len(lines)
        while self._pieces and self._held - len(self._pieces[0]) >= self.max_chars:
            oldest = len(self._pieces.popleft())
            self._held -= oldest
            self._dropped += oldest

    @property
    def truncated(self) -> bool:
        return self._held + self._dropped > self.max_chars

    def text(self, advice: str) -> str:
        text = "".join(self._pieces)
        if self.truncated:
            total = self._held + self._dropped
            room = self.max_chars - len(f"…[truncated {total} chars] {advice}\n")
            # A last line that is longer than the room is better cut than left out.
            text = text[-room:].partition("\n")[2] or text[-room:]
            text = f"…[truncated {total - len(text)} chars] {advice}\n{text}"
        return text.removesuffix("\n")


@dataclass
class Entry:
    """One entry of the log, or the several in which Flutter reports one error."""

    process: str
    pid: int
    kind: str
    text: str
    is_closed: bool = False

    @property
    def is_an_error(self) -> bool:
        return self.kind in ("E", "F") or any(words in self.text for words in _FLUTTER_ERRORS)

    @property
    def printed(self) -> str | None:
        """What Dart's `print` was given, if that wrote this."""
        head, found, text = self.text.partition(_DART_PRINT)
        return text.rstrip() if found and head in ("", "(Flutter) ") else None

    def extend(self, text: str) -> None:
        if len(self.text) < _LONGEST_ENTRY:
            self.text += text[:_LONGEST_ENTRY]

    def absorb(self, following: "Entry") -> bool:
        """Take in the next line of a report of Flutter's, which ends with a rule."""
        if self.is_closed or _FLUTTER_REPORT not in self.text[:200] or self.pid != following.pid:
            return False
        if (line := following.printed) is None or _FLUTTER_REPORT in line:
            return False
        self.is_closed = line.startswith("═" * 20)
        self.extend(f"{line}\n")
        return True


def gist(text: str) -> str:
    """An error's first lines and its last, where the cause lies, and a stack's first frame."""
    lines = [bare for line in text.splitlines() if (bare := _RULES.sub("", line).strip())]
    lines = [line for line in lines if line not in ("(", ")")]
    frames = [index for index, line in enumerate(lines) if index and _STACK_FRAME.match(line)]
    lines = lines[: frames[0] + 1] if frames else lines
    if len(lines) > LINES_OF_AN_ERROR:
        lines[LINES_OF_AN_ERROR - 1 : -1] = []
    return "\n".join(lines)


def _fitted(text: str, width: int) -> str:
    """An error of several lines has twice the room, which its short lines leave to the others."""
    lines = text.split("\n")
    room, widths = width * min(len(lines), 2), {}
    for rank, line in enumerate(sorted(lines, key=len)):
        widths[line] = min(len(line), room // (len(lines) - rank))
        room -= widths[line]
    return "\n".join(shortened(line, widths[line]) for line in lines)


class LoggedErrors:
    """What one process has logged as errors and faults since they were last taken."""

    DISTINCT = 50
    WIDTH = 1000

    def __init__(self) -> None:
        self.last_words: str | None = None
        self._by_shape: dict[str, tuple[str, int]] = {}
        self._overflow = 0

    def add(self, entry: Entry) -> None:
        if has_last_words(entry.text):
            words = gist(entry.text.removeprefix("(libswiftCore.dylib) "))
            self.last_words = shortened(words, self.WIDTH)
        if not entry.is_an_error:
            return
        line = _fitted(
            f"{'fault' if entry.kind == 'F' else 'error'}: {gist(entry.text)}", self.WIDTH
        )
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
        lines = [_fitted(line, width) + (f" (×{n})" if n > 1 else "") for line, n in rows[cut:]]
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


def entries(lines: str) -> tuple[str, list[Entry]]:
    """The lines that go on an earlier entry, and the entries after them, in the compact style."""
    rest, *parts = _ENTRY.split(lines)
    rows = zip(*[iter(parts)] * 4, strict=True)
    return rest, [
        Entry(process, int(pid), kind, text[:_LONGEST_ENTRY]) for kind, process, pid, text in rows
    ]
