"""Editing TOML 1.1, one key at a time.

tomlkit counts the comments above a table as part of the table before it, and would delete them
with it. So this finds the span of each header and pair in text that `tomli` has accepted, and
cuts its edits into that text. `delete` takes out exactly the characters that `put` adds.
"""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import tomli
import tomlkit

from sim_mcp.cli.install.clients.text import (
    NEWLINE,
    Keys,
    Malformed,
    before_blanks,
    before_newline,
    newline_of,
    splice,
)

_QUOTED = r""""(?:[^"\\]|\\.)*+"|'[^']*+'"""
_STRING = rf""""{{3}}(?:[^\\]|\\.)*?"{{3,5}}|'{{3}}.*?'{{3,5}}|{_QUOTED}"""
_TOKEN = re.compile(rf"""{_STRING}|\#[^\n]*|[^][{{}},"'\#\r\n]+|.""", re.DOTALL)
_KEY = re.compile(rf"(?:{_QUOTED}|[\w. \t-])+")
_GAP = re.compile(r"(?:[\s,]|\#[^\n]*)*+")
_COMMA = re.compile(r"(?:\s|\#[^\n]*+)*+(,[ \t]*)")
_REST_OF_LINE = re.compile(r"[^\r\n]*")
_BLANKS = re.compile(r"[ \t]*")


class _Item(NamedTuple):
    """A table's header, or a key with its value."""

    keys: Keys
    table: Keys
    start: int
    value: int | None
    end: int
    is_inline: bool = False


def started(text: str, required: dict[str, Any]) -> str:
    # Empty text is a document already.
    return text or tomlkit.dumps(required)


def load(text: str) -> dict[str, Any]:
    try:
        # As text, `nan` equals itself when two documents are compared.
        return tomli.loads(text, parse_float=str)
    except tomli.TOMLDecodeError as error:
        message = f"is not valid TOML: {error.msg} (at line {error.lineno}, column {error.colno})"
        raise Malformed(message) from error


def line_of(text: str, keys: Keys) -> int:
    item = next(item for item in _items(text) if _starts(item.keys, keys))
    return text.count("\n", 0, item.start) + 1


def put(text: str, keys: Keys, value: Any) -> str:
    items, newline = list(_items(text)), newline_of(text)
    owners = [item for item in items if item.value is not None and _starts(keys, item.keys)]
    if owners:
        owner = max(owners, key=lambda item: len(item.keys))
        assert owner.value is not None
        if owner.keys == keys:
            return splice(text, owner.value, owner.end, _value(value))
        return _put_inline(text, owner.value + 1, _pair(keys[len(owner.keys) :], value))

    if not isinstance(value, dict):
        for item in items:
            is_its_header = item.value is None and item.keys == keys[:-1]
            if is_its_header or (_starts(item.keys, keys[:-1]) and _starts(keys, item.table)):
                point = _past(_REST_OF_LINE, text, item.end)
                return splice(text, point, point, newline + _pair(keys[len(item.table) :], value))
        keys, value = keys[:-1], {keys[-1]: value}

    lines = [f"[{_key(keys)}]", *(_pair((key,), each) for key, each in value.items())]
    table = newline.join(lines)
    if not text:
        return table + newline
    return text + (newline + table + newline if text.endswith("\n") else 2 * newline + table)


def delete(text: str, keys: Keys) -> str:
    # From the end, so that a header outlasts the pairs under it.
    while doomed := [item for item in _items(text) if _starts(item.keys, keys)]:
        text = (_cut_inline if doomed[-1].is_inline else _cut_line)(text, doomed[-1])
    return text


def _put_inline(text: str, opening: int, pair: str) -> str:
    """Make `pair` the first of the inline table whose content starts at `opening`."""
    point = _past(_BLANKS, text, opening)
    if text[point] not in "#\r\n":
        return splice(text, point, point, pair if text[point] == "}" else f"{pair}, ")
    point, first = _past(_REST_OF_LINE, text, point), _past(_GAP, text, point)
    indent = text[before_blanks(text, first) : first] + ("  " if text[first] == "}" else "")
    return splice(text, point, point, f"{newline_of(text)}{indent}{pair},")


def _cut_inline(text: str, item: _Item) -> str:
    start, line_start = item.start, before_blanks(text, item.start)
    if comma := _COMMA.match(text, item.end):
        text = splice(text, comma.start(1), comma.end(1))
    elif text[line_start - 1] == ",":
        start = line_start - 1
    text = splice(text, start, item.end)
    if text[line_start - 1] == "\n" and NEWLINE.match(text, end := _past(_BLANKS, text, start)):
        return splice(text, before_newline(text, line_start), end)
    return text


def _cut_line(text: str, item: _Item) -> str:
    start, end = before_blanks(text, item.start), _past(_REST_OF_LINE, text, item.end)
    if start == 0:
        return text[end:].removeprefix("\r").removeprefix("\n")
    start = before_newline(text, start)
    if item.value is None:
        # The blank line that set the table apart.
        start = before_newline(text, start)
    return splice(text, start, end)


def _items(text: str) -> Iterator[_Item]:
    table: Keys = ()
    start = _past(_GAP, text, 0)
    while start < len(text):
        if text[start] == "[":
            brackets = 2 if text.startswith("[[", start) else 1
            table, end = _read_key(text, start + brackets)
            end += brackets
            yield _Item(table, table, start, None, end)
        else:
            pairs = _read_pair(text, start, table, is_inline=False)
            end = pairs[0].end
            yield from pairs
        start = _past(_GAP, text, end)


def _read_pair(text: str, start: int, table: Keys, *, is_inline: bool) -> list[_Item]:
    """The pair at `start`, and then those inside it if its value is a table."""
    keys, equals = _read_key(text, start)
    value = _past(_BLANKS, text, equals + 1)
    pairs = [_Item(table + keys, table, start, value, _value_end(text, value), is_inline)]
    if text[value] == "{":
        position = value + 1
        while text[position := _past(_GAP, text, position)] != "}":
            inner = _read_pair(text, position, table + keys, is_inline=True)
            pairs += inner
            position = inner[0].end
    return pairs


def _read_key(text: str, start: int) -> tuple[Keys, int]:
    end = _past(_KEY, text, start)
    keys, nested = [], tomli.loads(f"{text[start:end]} = 0")
    while nested:
        [(key, nested)] = nested.items()
        keys.append(key)
    return tuple(keys), end


def _value_end(text: str, start: int) -> int:
    depth = 0
    for token in _TOKEN.finditer(text, start):
        depth += (token[0] in ("[", "{")) - (token[0] in ("]", "}"))
        if depth == 0:
            return before_blanks(text, token.end()) if token[0][-1] in " \t" else token.end()
    raise AssertionError("tomli accepted a value that has no end")


def _past(pattern: re.Pattern[str], text: str, position: int) -> int:
    found = pattern.match(text, position)
    assert found
    return found.end()


def _starts(keys: Keys, prefix: Keys) -> bool:
    return keys[: len(prefix)] == prefix


def _key(keys: Keys) -> str:
    return tomlkit.key(keys).as_string()


def _pair(keys: Keys, value: Any) -> str:
    return f"{_key(keys)} = {_value(value)}"


def _value(value: Any) -> str:
    if isinstance(value, dict):
        return f"{{ {', '.join(_pair((key,), each) for key, each in value.items())} }}"
    return tomlkit.string(value).as_string()
