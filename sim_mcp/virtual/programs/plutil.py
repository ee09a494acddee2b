"""`plutil`, as far as turning an old-style property list on stdin into JSON."""

import json
import re
import sys
from collections import deque
from typing import Any

from ..errors import Exit, NotModelled
from ..host import Host

_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|[\w$/:.-]+|\S')


def run(host: Host, args: list[str]) -> None:
    if args != ["-convert", "json", "-o", "-", "--", "-"]:
        raise NotModelled("plutil", *args)
    try:
        value = parse(sys.stdin.read())
    except (IndexError, ValueError):
        raise Exit(1, "<stdin>: Property List error: Unexpected character at line 1") from None
    print(json.dumps(value, ensure_ascii=False, separators=(",", ":")), end="")


def parse(text: str) -> Any:
    tokens = deque(_TOKEN.findall(text))
    value = _value(tokens)
    if tokens:
        raise ValueError
    return value


def _value(tokens: deque[str]) -> Any:
    token = tokens.popleft()
    if token == "{":
        table = {}
        while tokens[0] != "}":
            key, equals, value, end = _value(tokens), tokens.popleft(), _value(tokens), tokens[0]
            if (equals, end) != ("=", ";"):
                raise ValueError
            table[key] = value
            tokens.popleft()
        tokens.popleft()
        return table
    if token == "(":
        items = []
        while tokens[0] != ")":
            items.append(_value(tokens))
            if tokens[0] == ",":
                tokens.popleft()
        tokens.popleft()
        return items
    if token.startswith('"'):
        return json.loads(re.sub(r"\\.", lambda escape: escape[0].replace("U", "u"), token))
    return token
