"""A YAML file as nodes that keep their lines, and their text as it is written.

No scalar is converted here, as YAML's own rules would turn `No` into false and `007` into 7.
"""

import codecs
import os
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from stat import S_ISREG
from typing import Any

import yaml
from msgspec import Struct

from sim_mcp.features.flows.model.steps import Place

MAX_BYTES = 2**20
MAX_DEPTH = 64

_FAST_PARSER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
# JSON writes an emoji as two such escapes, which only the slow parser takes.
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89abAB]")
_UNPRINTABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ufffe\uffff]")
_PASTED_SPACE = re.compile("^ *(- )?[A-Za-z]+:\xa0", re.MULTILINE)
_NULLS = frozenset(("", "~", "null", "Null", "NULL"))


class Fault(Exception):
    """What is wrong at one place of a file."""

    def __init__(self, place: Place | Path, problem: str) -> None:
        super().__init__(f"{place}: {problem}")


class Node(Struct):
    """A scalar, a list or a mapping."""

    value: "str | list[Node] | dict[str, Node]"
    line: int
    """In a mapping, that of its key."""
    is_plain: bool = False
    """Whether it is a scalar without quotes."""

    @property
    def is_null(self) -> bool:
        return self.is_plain and self.value in _NULLS

    def __str__(self) -> str:
        """The start of it, on one line."""
        text = "".join(islice(self._pieces(), 100))
        return text if len(text) <= 120 else f"{text[:117]}..."

    def _pieces(self) -> Iterator[str]:
        if isinstance(self.value, str):
            text = " ".join(self.value[:200].splitlines())
            yield text if self.is_plain else f'"{text}"'
        elif isinstance(self.value, list):
            yield "[...]"
        else:
            for index, (key, node) in enumerate(self.value.items()):
                is_mapping = isinstance(node.value, dict)
                yield f"{', ' if index else ''}{key}: {'{' if is_mapping else ''}"
                yield from node._pieces()
                yield "}" if is_mapping else ""


def read_text(file: Path) -> str:
    """The text of a flow or a script, in UTF-8 or, with a byte order mark, in UTF-16."""
    try:
        # Without the flag, opening a pipe would wait for its writer.
        with os.fdopen(os.open(file, os.O_RDONLY | os.O_NONBLOCK), "rb") as stream:
            if not S_ISREG(os.fstat(stream.fileno()).st_mode):
                raise Fault(file, "This is not an ordinary file.")
            data = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise Fault(file, f"This cannot be read: {error.strerror}.") from error
    if len(data) > MAX_BYTES:
        raise Fault(file, "This is over the limit of 1 MiB. Split it into several files.")
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return data.decode("utf-16" if is_wide else "utf-8-sig")
    except UnicodeDecodeError as error:
        place = Place(file, data.count(b"\n", 0, error.start) + 1)
        raise Fault(place, "This is not UTF-8. Save the file as UTF-8.") from error


def documents(file: Path, text: str, warnings: list[str]) -> Iterator[Node]:
    """Each document that is not empty, parsed as it is asked for."""
    if found := _UNPRINTABLE.search(text) or _PASTED_SPACE.search(text):
        place, code = Place(file, text.count("\n", 0, found.start()) + 1), ord(found[0][-1])
        advice = "It is a no-break space; type a plain one" if code == 0xA0 else "Remove it"
        raise Fault(place, f"YAML does not allow the character U+{code:04X} here. {advice}.")
    has_surrogates = bool(_SURROGATE_ESCAPE.search(text))
    events = yaml.parse(text, yaml.BaseLoader if has_surrogates else _FAST_PARSER)
    builder = _Builder(file, events, warnings, has_surrogates)
    try:
        for event in events:
            if isinstance(event, yaml.NodeEvent) and not (node := builder.node(event)).is_null:
                yield node
    except yaml.MarkedYAMLError as error:
        raise _explain(file, error) from error
    except (ValueError, OverflowError) as error:
        raise Fault(file, "An escape in this file names no character. Correct it.") from error


class _Builder(Struct):
    file: Path
    events: Iterator[Any]
    warnings: list[str]
    has_surrogates: bool

    def node(self, event: Any, depth: int = 0) -> Node:
        kind, line = type(event), event.start_mark.line + 1
        if kind is yaml.ScalarEvent:
            text = event.value
            if self.has_surrogates:
                text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
            return Node(text, line, not event.style and not event.tag)
        if kind is yaml.AliasEvent:
            raise Fault(
                Place(self.file, line),
                f"*{event.anchor[:100]} is an alias, and Maestro would take its name for its "
                "value. Use a variable or a sub-flow. If this is text, put it in quotes.",
            )
        if depth == MAX_DEPTH:
            raise Fault(Place(self.file, line), f"This is nested over {MAX_DEPTH} deep.")
        if kind is yaml.MappingStartEvent:
            return Node(self._mapping(depth + 1), line)
        items = []
        while type(event := next(self.events)) is not yaml.SequenceEndEvent:
            items.append(self.node(event, depth + 1))
        return Node(items, line)

    def _mapping(self, depth: int) -> dict[str, Node]:
        mapping: dict[str, Node] = {}
        while type(event := next(self.events)) is not yaml.MappingEndEvent:
            key = self.node(event, depth)
            if not isinstance(key.value, str):
                problem = "A key must be text. If this is a value, put it in quotes."
                raise Fault(Place(self.file, key.line), problem)
            if key.value in mapping:
                problem = f"{key.value[:100]} is given twice, and only the last counts."
                self.warnings.append(f"{Place(self.file, key.line)}: {problem}")
            mapping[key.value] = node = self.node(next(self.events), depth)
            node.line = key.line
        return mapping


def _explain(file: Path, error: yaml.MarkedYAMLError) -> Fault:
    problem, mark, context = error.problem or "", error.problem_mark, error.context_mark
    line = mark.line + 1 if mark else 1
    where = f", {error.context} from line {context.line + 1}" if context else ""
    if "escape" in problem:
        advice = "Put a pattern with backslashes in single quotes."
    else:
        advice = "Check the indentation, which takes no tabs, and quote text with `: ` or ` #`."
    return Fault(Place(file, line), f"This is not valid YAML: {problem}{where}. {advice}")
