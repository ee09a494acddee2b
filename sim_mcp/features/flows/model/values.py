"""Reading the values that a flow gives as text: at load, or once their variables are filled in.

Each function raises `Failure` with the code `BAD_VALUE` for text that it cannot read.
"""

import math
import re
from collections.abc import Collection
from contextlib import suppress
from typing import NamedTuple

from sim_mcp.base.errors import Failure, suggestion

BAD_VALUE = "bad_value"

ORIENTATIONS = ("portrait", "landscape_left", "landscape_right", "upside_down")
_REMOTE_KEYS = (
    *(f"dpad {way}" for way in ("up", "down", "left", "right", "center")),
    *(f"media {act}" for act in ("play pause", "stop", "next", "previous", "rewind")),
    *("media fast forward", "system navigation up", "system navigation down"),
    *("button a", "button b", "menu"),
)
KEYS = (
    *("enter", "backspace", "home", "lock", "back", "volume up", "volume down", "escape", "power"),
    *("tab", "tv input", *(f"tv input hdmi {port}" for port in "123")),
    *(f"remote {name}" for name in _REMOTE_KEYS),
)


class Position(NamedTuple):
    """A place in points, or in percentages of a width and a height."""

    x: float
    y: float
    is_relative: bool


def bad_value(text: str, wanted: str, advice: str = "") -> Failure:
    return Failure(BAD_VALUE, f"{text[:100]!r} is not {wanted}.{advice}", outcome="refused")


def number(text: str) -> float:
    """A finite number. As in YAML, `5_000` is 5000."""
    with suppress(ValueError):
        if text.isascii() and math.isfinite(value := float(text)):
            return value
    raise bad_value(text, "a number")


def whole_number(text: str) -> int:
    """A whole number, which may be written as `5000.0`."""
    if not (value := number(text)).is_integer() or abs(value) >= 2**53:
        raise bad_value(text, "a whole number")
    return int(value)


def point(text: str) -> Position:
    """A position written as `120,300` or `50%,90%`."""
    is_relative = "%" in text
    with suppress(ValueError, Failure):
        x, y = (number(part.strip().removesuffix("%")) for part in text.split(","))
        if not is_relative or (0 <= x <= 100 and 0 <= y <= 100):
            return Position(x, y, is_relative)
    raise bad_value(text, "a point", ' Write "120,300", or percentages up to 100 as "50%,90%".')


def coordinates(text: str) -> tuple[float, float]:
    """A latitude and a longitude."""
    with suppress(ValueError, Failure):
        latitude, longitude = map(number, text.split(","))
        if abs(latitude) <= 90 and abs(longitude) <= 180:
            return latitude, longitude
    raise bad_value(text, "a place", ' Write degrees, as "37.33,-122.01".')


def key(text: str) -> str:
    """One of `KEYS`."""
    return choice(text, KEYS)


def orientation(text: str) -> str:
    """One of `ORIENTATIONS`."""
    return choice(text, ORIENTATIONS)


def choice(text: str, choices: Collection[str]) -> str:
    """The choice that `text` names. Letter case, spaces, dashes and underscores do not count."""
    if text in choices:
        return text
    wanted = _letters(text)
    for name in choices:
        if _letters(name) == wanted:
            return name
    listed = ", ".join(list(choices)[:8]) + (" and so on" if len(choices) > 8 else "")
    raise bad_value(text, f"one of {listed}", suggestion(text, choices))


def is_true(text: str) -> bool:
    """Whether the text of a condition, with its variables filled in, counts as true."""
    text = text.strip()
    if text in ("", "undefined", "null") or text.lower() == "false":
        return False
    try:
        return number(text) != 0
    except Failure:
        return True


def _letters(text: str) -> str:
    return re.sub(r"[\s_-]", "", text.lower())
