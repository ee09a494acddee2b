"""A selector's text as Maestro reads it: a Java regular expression for the whole of a string.

The `regex` package runs them, because it can be given a time limit and `re` cannot.
"""

import re
import time
from functools import lru_cache

import regex

from sim_mcp.base.errors import Failure

BAD_PATTERN = "bad_pattern"
SECONDS = 1
"""The processor time that patterns may take over one screen."""
LARGEST = 20_000
"""Counted repeats are written out when a pattern is compiled, and this limits the result."""

_FLAGS = regex.IGNORECASE | regex.DOTALL | regex.MULTILINE
_TOKEN = re.compile(
    r"\\Q(?P<quoted>.*?)(?:\\E|\Z)"
    r"|\\x\{(?P<code>[0-9A-Fa-f]{1,6})\}"
    r"|\\k<(?P<group>\w+)>"
    r"|\{(?P<least>[0-9]{1,10})(?:,[0-9]{0,10})?\}"
    r"|\\[pPN]\{[^{}]{0,80}\}|\\.|.",
    re.DOTALL,
)
_SPELLED_OTHERWISE = {r"\z": r"\Z", r"\Z": r"(?=\n?\Z)", r"\e": r"\x1b"}


class Patterns:
    """The matching of patterns against one screen's strings, within one time limit."""

    def __init__(self) -> None:
        self._seconds_left: float = SECONDS

    def matches(self, pattern: str, text: str) -> bool:
        compiled, began = _compile(pattern), time.thread_time()
        try:
            timeout = max(self._seconds_left, 0)
            found = compiled.fullmatch(text, timeout=timeout, concurrent=True)
        except (TimeoutError, MemoryError) as error:
            message = (
                f"The pattern {pattern[:200]!r} took over {SECONDS} s to match, as it backtracks. "
                "Simplify it: above all, put no repeat inside another."
            )
            raise Failure(BAD_PATTERN, message) from error
        self._seconds_left -= time.thread_time() - began
        return found is not None


@lru_cache(maxsize=256)
def _compile(pattern: str) -> "regex.Pattern[str]":
    """What is not a valid pattern stands for itself."""
    if len(pattern) > LARGEST:
        raise _too_large(pattern)
    try:
        # Only the newer syntax has Java's intersection of classes.
        version = regex.VERSION1 if "&&" in pattern else regex.VERSION0
        return regex.compile(_from_java(pattern), _FLAGS | version)
    except (regex.error, ValueError, OverflowError, RecursionError):
        return regex.compile(regex.escape(pattern), _FLAGS)


def _from_java(pattern: str) -> str:
    parts, sizes, last, in_class = [], [0], 0, False
    # `sizes` has one for each open group, and `last` is that of what a repeat would apply to.
    for token in _TOKEN.finditer(pattern):
        text = token[0]
        if token["quoted"] is not None:
            text = regex.escape(token["quoted"])
        elif token["code"]:
            text = regex.escape(chr(int(token["code"], 16)))
        elif token["group"]:
            text = f"(?P={token['group']})"
        parts.append(_SPELLED_OTHERWISE.get(text, text))
        if in_class:
            in_class = text != "]"
        elif text == "{":
            raise ValueError("Java takes a brace only for a repeat, and `regex` for fuzzy matches")
        elif text == "(":
            sizes.append(0)
        elif token["least"]:
            sizes[-1] += last * max(int(token["least"]) - 1, 0)
            last *= max(int(token["least"]), 1)
        else:
            last = sizes.pop() if text == ")" and sizes[1:] else 1
            sizes[-1] += last
            in_class = text == "["
        if sizes[-1] > LARGEST:
            raise _too_large(pattern)
    return "".join(parts)


def _too_large(pattern: str) -> Failure:
    message = f"The pattern {pattern[:200]!r} comes to over {LARGEST:,} characters. Use + or *."
    return Failure(BAD_PATTERN, message)
