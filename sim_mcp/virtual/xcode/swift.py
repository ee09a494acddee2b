"""The little of Swift that the stand-ins understand: diagnostics, functions and tests."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Json = dict[str, Any]

STRING = re.compile(r'"((?:[^"\\]|\\.)*)"')
_DIRECTIVE = re.compile(r'#(error|warning)\("(.*)"\)')
_TYPE = re.compile(r"\b(?:class|struct|enum|extension) (\w+)")
_FUNCTION = re.compile(r"\b(?:func (\w+)|(init))\(([^)]*)\)")


def _code(line: str) -> str:
    return STRING.sub('""', line).partition("//")[0]


def diagnostics(file: Path) -> Iterator[tuple[str, str]]:
    """The severity and the text of each: from `#error`, `#warning` and braces that do not pair."""
    lines, depth = file.read_text("utf-8").splitlines(), 0
    for number, line in enumerate(lines, 1):
        depth += _code(line).count("{") - _code(line).count("}")
        found = [(m[1], m.start(2), m[2]) for m in _DIRECTIVE.finditer(line)]
        if depth < 0:
            depth, found = 0, [("error", 1, "extraneous '}' at top level")]
        elif depth and number == len(lines):
            found.append(("error", len(line) + 1, "expected '}' at end of brace statement"))
        for severity, column, words in found:
            caret = "^".rjust(column)
            yield severity, f"{file}:{number}:{column}: {severity}: {words}\n{line}\n{caret}"


def functions(file: Path) -> list[Json]:
    """Each function with its types, attributes and statements. One statement has one line."""
    found: list[Json] = []
    scopes: list[str | Json | None] = []
    attributes = ""
    for number, line in enumerate(file.read_text("utf-8").splitlines(), 1):
        code = _code(line)
        opened: str | Json | None = None
        inside = next((scope for scope in scopes if isinstance(scope, dict)), None)
        if inside:
            inside["body"] += [(number, line.strip())] if code.strip() not in ("", "}") else []
        elif declared := _FUNCTION.search(code):
            one_liner = line.partition("{")[2].rpartition("}")[0].strip()
            opened = {
                "name": declared[1] or declared[2],
                "parameters": re.findall(r"(\w+):", declared[3]),
                "types": [scope for scope in scopes if isinstance(scope, str)],
                "attributes": attributes + line.partition("func ")[0],
                "file": str(file),
                "body": [(number, one_liner)] if one_liner else [],
            }
            found.append(opened)
        elif declared := _TYPE.search(code):
            opened = declared[1]
        attributes = attributes + line if code.strip().startswith("@") and not opened else ""
        change = code.count("{") - code.count("}")
        scopes += [opened, *[None] * change][: max(change, 0)]
        del scopes[len(scopes) + min(change, 0) :]
    return found
