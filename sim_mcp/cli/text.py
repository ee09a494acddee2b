"""Text for a terminal."""

import json
import re

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """The text without control codes, so that no agent or app can drive the terminal."""
    return _CONTROLS.sub("\N{REPLACEMENT CHARACTER}", text)


def json_line(value: object) -> str:
    """JSON that is safe for a terminal, and yet the same value to a program."""
    line = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return _CONTROLS.sub(lambda found: f"\\u{ord(found[0]):04x}", line)


def duration(seconds: float) -> str:
    for unit, size in (("d", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds:.0f} s"
