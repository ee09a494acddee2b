"""A program that sums up one process in an xctrace export on stdin, and prints that as JSON.

It runs as a process because parsing holds the interpreter for seconds. An export writes each value
once, with an `id`, and refers to it from then on, even from the samples of another process. So all
values must be remembered, and they are, in flat arrays of integers.
"""

import heapq
import re
import sys
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import BinaryIO, NamedTuple
from xml.parsers import expat

import msgspec

FUNCTIONS_SHOWN = 10
STACKS_SHOWN = 5
STACK_DEPTH = 6
LONGEST_NAME = 200
NAME_BUDGET = 32 * 2**20
"""In bytes. Functions that first appear once it is spent count under their binary."""
MAX_PATHS = 40_000
"""On reaching this many different stacks, the lighter half is forgotten."""

_THREAD_SUFFIX = re.compile(r" \([^()]*, pid: \d+\)$")


class Share(msgspec.Struct, array_like=True):
    weight: int
    name: str


class Summary(msgspec.Struct):
    samples: int
    weight: int
    in_cycles: bool
    """Otherwise weights are nanoseconds."""
    threads: list[Share]
    hottest: list[Share]
    """By the time spent in the function itself."""
    own: list[Share]
    """The app's functions, with all that they call."""
    stacks: list[Share]
    complete: bool
    """False if the export was cut short or damaged."""


class _Binary(NamedTuple):
    name: str = ""
    base: int = 0
    is_own: bool = False


class _Reader:
    def __init__(self, pid: int) -> None:
        self._pid = pid
        # By id: a weight, a pid, or an index into one of the lists below. 0 is "none" for each.
        self._values = array("q")
        self._binaries = [_Binary()]
        self._threads = [""]
        self._functions: dict[str, int] = {"": 0}
        self._is_own = bytearray(1)
        self._name_bytes = 0
        self._frames = array("I")
        self._stack_ends = array("I", [0])
        self._stack_weights = array("q", [0])
        self._thread_weights: Counter[int] = Counter()
        self._samples = 0
        self._in_cycles = False
        self._open: list[dict[str, str]] = []
        self._latest: defaultdict[str, int] = defaultdict(int)
        """The value of the last element of each name in this row."""
        self._text = ""

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        self._open.append(attributes)
        self._text = ""

    def text(self, text: str) -> None:
        self._text = (self._text + text)[:40]

    def end(self, tag: str) -> None:
        attributes = self._open.pop()
        if tag == "row":
            self._count_row()
            return
        if "ref" in attributes:
            value = self._values[int(attributes["ref"])]
        elif "id" in attributes:
            value = self._define(tag, attributes)
            self._remember(int(attributes["id"]), value)
        else:
            return
        if tag == "frame":
            self._frames.append(value)
        else:
            self._latest["backtrace" if tag == "tagged-backtrace" else tag] = value

    def _remember(self, number: int, value: int) -> None:
        if (missing := number + 1 - len(self._values)) > 2**20:
            raise ValueError("ids count up from 1")
        if missing > 0:
            self._values.frombytes(bytes(self._values.itemsize * (missing + 1024)))
        self._values[number] = value

    def _define(self, tag: str, attributes: dict[str, str]) -> int:
        match tag:
            case "frame":
                return self._function(attributes, self._binaries[self._latest.pop("binary", 0)])
            case "backtrace":
                return self._end_stack()
            case "tagged-backtrace":
                # It holds a backtrace, or from Instruments 27 on the frames themselves.
                return self._latest["backtrace"] or self._end_stack()
            case "pid" | "weight" | "cycle-weight":
                return int(self._text)
            case "process":
                return self._latest["pid"]
            case "thread":
                self._threads.append(_THREAD_SUFFIX.sub("", attributes.get("fmt", "")))
                return len(self._threads) - 1
            case "binary":
                is_own = "/containers/bundle/application/" in attributes.get("path", "").lower()
                base = int(attributes.get("load-addr", "0"), 16)
                self._binaries.append(_Binary(attributes.get("name", ""), base, is_own))
                return len(self._binaries) - 1
        return 0

    def _end_stack(self) -> int:
        self._stack_ends.append(len(self._frames))
        self._stack_weights.append(0)
        return len(self._stack_ends) - 1

    def _function(self, frame: dict[str, str], binary: _Binary) -> int:
        name, place = frame.get("name", "?")[:LONGEST_NAME], binary.name
        if place and re.fullmatch("0x[0-9a-f]+", name):
            place += f" + {int(name, 16) - binary.base:#x}"
        label = f"{name} ({place})" if place else name
        if label not in self._functions and self._name_bytes > NAME_BUDGET:
            label = f"other functions ({binary.name or 'no binary'})"
        if label not in self._functions:
            self._functions[label] = len(self._is_own)
            self._is_own.append(binary.is_own)
            self._name_bytes += len(label) + 150
        return self._functions[label]

    def _count_row(self) -> None:
        row = self._latest
        if row["process"] == self._pid:
            self._in_cycles = "cycle-weight" in row
            weight = row["cycle-weight" if self._in_cycles else "weight"]
            self._samples += 1
            self._thread_weights[row["thread"]] += weight
            self._stack_weights[row["backtrace"]] += weight
        row.clear()

    def summary(self, complete: bool) -> Summary:
        names, is_own = list(self._functions), self._is_own
        itself, with_callees = (array("q", bytes(8 * len(names))) for _ in range(2))
        paths: Counter[tuple[int, ...]] = Counter()
        for index in range(1, len(self._stack_ends)):
            stack = self._frames[self._stack_ends[index - 1] : self._stack_ends[index]]
            if not (stack and (weight := self._stack_weights[index])):
                continue
            itself[stack[0]] += weight
            callers = [function for function in stack[1:] if is_own[function]]
            # A function that calls itself still counts once in a sample.
            for function in {*callers, stack[0]} if is_own[stack[0]] else set(callers):
                with_callees[function] += weight
            # Where the only code of the app's is `main`, the frameworks' frames say more.
            telling = callers if len(callers) > 1 or is_own[stack[0]] else stack[1:]
            paths[stack[0], *telling[: STACK_DEPTH - 1]] += weight
            if len(paths) >= MAX_PATHS:
                paths = Counter(dict(paths.most_common(MAX_PATHS // 2)))
        threads = self._thread_weights.most_common(STACKS_SHOWN)
        return Summary(
            samples=self._samples,
            weight=self._thread_weights.total(),
            in_cycles=self._in_cycles,
            threads=[Share(weight, self._threads[thread]) for thread, weight in threads],
            hottest=_heaviest(itself, names),
            own=_heaviest(with_callees, names),
            stacks=[
                Share(weight, " < ".join(names[function] for function in path))
                for path, weight in paths.most_common(STACKS_SHOWN)
            ],
            complete=complete,
        )


def _heaviest(weights: Iterable[int], names: list[str]) -> list[Share]:
    rows = heapq.nlargest(FUNCTIONS_SHOWN, zip(weights, names, strict=True), key=lambda row: row[0])
    return [Share(weight, name) for weight, name in rows if weight]


def summarise(export: BinaryIO, pid: int) -> Summary:
    reader, parser = _Reader(pid), expat.ParserCreate()
    parser.StartElementHandler = reader.start
    parser.EndElementHandler = reader.end
    parser.CharacterDataHandler = reader.text
    try:
        while chunk := export.read(2**16):
            parser.Parse(chunk)
        parser.Parse(b"", True)
    except (expat.ExpatError, ValueError, IndexError, OverflowError):
        return reader.summary(complete=False)
    return reader.summary(complete=True)


if __name__ == "__main__":
    sys.stdout.buffer.write(msgspec.json.encode(summarise(sys.stdin.buffer, int(sys.argv[1]))))
