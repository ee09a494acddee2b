"""Editing JSON with comments and trailing commas, one member at a time.

Comments and trailing commas are first overwritten with spaces. That leaves plain JSON with every
offset in place, so the standard parser finds both the faults and the spans. Edits are then cut
into the original text. `delete` takes out exactly the characters that `put` adds.

Of two members with the same key the last counts, as it does in the clients.
"""

import json
import re
from typing import Any, NamedTuple

from sim_mcp.cli.install.clients.text import (
    NEWLINE,
    Keys,
    Malformed,
    before_blanks,
    before_newline,
    newline_of,
    splice,
)

_STRING = r'"(?:[^"\\]++|\\.)*+"?'
_COMMENT = re.compile(rf"{_STRING}|(//[^\r\n]*|/\*.*?\*/)|/\*.*", re.DOTALL)
_TRAILING_COMMA = re.compile(rf"{_STRING}|[\[{{]\s*+,|(,)(?=\s*+[\]}}])", re.DOTALL)
_PUNCTUATION = re.compile(r"[\s:,]*")
_DECODER = json.JSONDecoder()


class _Member(NamedTuple):
    key: str
    start: int
    value: int
    end: int
    comma: int | None


class _Object(NamedTuple):
    open: int
    members: list[_Member]
    close: int

    def find(self, key: str) -> _Member | None:
        return next((member for member in reversed(self.members) if member.key == key), None)


def started(text: str, required: dict[str, Any]) -> str:
    """`text`, with an object added if it has only comments or nothing at all."""
    if _blank(_COMMENT, text).strip():
        return text
    newline = newline_of(text)
    lines = (json.dumps(required, indent=2) + "\n").replace("\n", newline)
    return text + (newline if text and not text.endswith("\n") else "") + lines


def load(text: str) -> dict[str, Any]:
    try:
        document = json.loads(_blank(_TRAILING_COMMA, _blank(_COMMENT, text)))
    except json.JSONDecodeError as error:
        fault = error.msg.removesuffix(" at")
        message = f"is not valid JSON: {fault} (at line {error.lineno}, column {error.colno})"
        raise Malformed(message) from error
    if not isinstance(document, dict):
        raise Malformed("is not a JSON object (at line 1)")
    return document


def line_of(text: str, keys: Keys) -> int:
    member = _object_at(text, keys[:-1]).find(keys[-1])
    assert member
    return text.count("\n", 0, member.start) + 1


def put(text: str, keys: Keys, value: Any) -> str:
    """Set a member of an object that exists."""
    parent = _object_at(text, keys[:-1])
    if member := parent.find(keys[-1]):
        return splice(text, member.value, member.end, json.dumps(value, ensure_ascii=False))

    newline, step = newline_of(text), _indent_step(text)
    outer = _indent_at(text, parent.open)
    last = parent.members[-1] if parent.members else None
    inner = _indent_at(text, last.start) if last else outer + step
    inline = json.dumps({keys[-1]: value}, ensure_ascii=False)[1:-1]
    block = f"\n{json.dumps(keys[-1])}: {json.dumps(value, ensure_ascii=False, indent=step)}"
    block = block.replace("\n", newline + inner)

    content_end = len(text[: parent.close].rstrip())
    if content_end == parent.open + 1:
        is_minified = len(keys) > 1 and not NEWLINE.search(text.strip())
        return splice(
            text, content_end, content_end, inline if is_minified else block + newline + outer
        )
    line_end = NEWLINE.search(text, content_end, parent.close)
    point, new = (line_end.start(), block) if line_end else (content_end, f" {inline}")
    if last is None:
        return splice(text, point, point, new)
    if last.comma is not None:
        return splice(text, point, point, f"{new},")
    return splice(splice(text, point, point, new), last.end, last.end, ",")


def delete(text: str, keys: Keys) -> str:
    """Take out a member, and any of the same key that it hides."""
    while member := (parent := _object_at(text, keys[:-1])).find(keys[-1]):
        text = _cut(text, parent, member)
    return text


def delete_if_bare(text: str, keys: Keys) -> str:
    """Take out an object that holds nothing, not even a comment."""
    parent = _object_at(text, keys[:-1])
    named = [member for member in parent.members if member.key == keys[-1]]
    # With a second of its name, the one that it hides would come to life.
    if len(named) == 1 and not text[named[0].value + 1 : named[0].end - 1].strip():
        return _cut(text, parent, named[0])
    return text


def _cut(text: str, parent: _Object, member: _Member) -> str:
    close = parent.close
    if member.comma is not None:
        text, close = splice(text, member.comma, member.comma + 1), close - 1
    before, after = text[parent.open + 1 : member.start], text[member.end : close]
    if not (before + after).strip():
        closing = re.match(rf"(?:{NEWLINE.pattern}){_indent_at(text, parent.open)}", after)
        kept = after[closing.end() :] if before and closing else after
        return splice(text, parent.open + 1, close, kept)

    start = before_blanks(text, member.start)
    if NEWLINE.match(after.lstrip(" \t")):
        start = before_newline(text, start)
    elif text[start - 1] in "\r\n":
        # Something follows on this line, and must not join a comment on the line above.
        start = member.start
    text = splice(text, start, member.end)
    if member.comma is None and len(parent.members) > 1:
        comma = parent.members[-2].comma
        assert comma is not None
        text = splice(text, comma, comma + 1)
    return text


def _blank(pattern: re.Pattern[str], text: str) -> str:
    return pattern.sub(lambda found: re.sub(r".", " ", found[1]) if found[1] else found[0], text)


def _object_at(text: str, keys: Keys) -> _Object:
    uncommented = _blank(_COMMENT, text)
    plain = _blank(_TRAILING_COMMA, uncommented)

    def next_token(position: int) -> int:
        skipped = _PUNCTUATION.match(plain, position)
        assert skipped
        return skipped.end()

    def read(brace: int) -> _Object:
        members, start = [], next_token(brace + 1)
        while plain[start] != "}":
            key, key_end = _DECODER.raw_decode(plain, start)
            value = next_token(key_end)
            _, end = _DECODER.raw_decode(plain, value)
            following = next_token(end)
            comma = uncommented.find(",", end, following)
            members.append(_Member(key, start, value, end, comma if comma >= 0 else None))
            start = following
        return _Object(brace, members, start)

    found = read(next_token(0))
    for key in keys:
        member = found.find(key)
        assert member
        found = read(member.value)
    return found


def _indent_at(text: str, position: int) -> str:
    line = text[text.rfind("\n", 0, position) + 1 : position]
    return line[: len(line) - len(line.lstrip(" \t"))]


def _indent_step(text: str) -> str:
    found = re.search(r'^([ \t]+)"', text, re.MULTILINE)
    return found[1] if found else "  "
