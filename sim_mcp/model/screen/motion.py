"""Which elements change by themselves, as clocks, spinners and progress bars do.

Such an element is *restless*: its change is no result of an input, and no sign that the screen has
yet to settle. One that has been seen to stay the same is *still*, and any change of it is a result.
Of the rest nothing is known yet. No tree says which is which, so it is learnt from readings that
have no input between them.
"""

import math
import re
import time
from collections.abc import Hashable
from dataclasses import dataclass

from sim_mcp.model.screen.element import Element
from sim_mcp.model.screen.roles import FIELDS
from sim_mcp.model.screen.screen import Screen

STILL_SECONDS = 1.2
"""Longer than the step of a clock that shows seconds."""

_TICKS_COUNT_FOR = 3
"""Seconds. Two results that each came late do not make a clock."""
_LONGER_THAN_ANY_TRANSITION = 1.5
_MOST_THAT_MOVE_ALONE = 3
_FIGURES = re.compile(r"[\d.…]+")
_TIME = re.compile(r"(?:\d+:)+\d\d(?:[.,]\d+)?|\d+(?:[.,]\d+)?(?= ?(?:s|secs?|seconds?)\b)")
_NEVER_RESTLESS = FIELDS | {"picker"}


@dataclass(slots=True)
class _History:
    element: Element
    changed_at: float
    ticks: tuple[float, ...] = ()
    """When it last changed with no input to explain it."""


class Motion:
    """What one lease has learnt. It sets `slot`, `restless` and `still` on each reading."""

    def __init__(self) -> None:
        self._histories: dict[Hashable, _History] = {}
        self._context = ""
        self._read_at = 0.0

    def observe(self, screen: Screen, now: float, *, undisturbed: bool) -> None:
        """`now` is wall-clock time. `undisturbed`: nothing was sent since the former reading."""
        former = self._histories if screen.context == self._context else {}
        elapsed, self._read_at, self._context = now - self._read_at, now, screen.context
        self._histories = histories = {}
        changed, counts = [], dict[Hashable, int]()
        for element in screen.elements:
            kind = _kind_of(element)
            counts[kind] = rank = counts.get(kind, 0) + 1
            element.slot = slot = (kind, rank)
            history = histories[slot] = former.get(slot) or _History(element, now)
            old, history.element = history.element, element
            if (old.label, old.value, old.frame) != (element.label, element.value, element.frame):
                changed.append((old, history))
            elif now - history.changed_at < STILL_SECONDS:
                element.restless = old.restless
            else:
                history.ticks, element.still = (), not _tells_the_time(element, now)
        is_scrolling = sum(_has_moved(old, h.element) for old, h in changed) > _MOST_THAT_MOVE_ALONE
        for old, history in changed:
            new, history.changed_at = history.element, now
            if undisturbed and not is_scrolling:
                recent = (tick for tick in history.ticks if now - tick < _TICKS_COUNT_FOR)
                history.ticks = (*recent, now)
            if new.role not in _NEVER_RESTLESS:
                new.restless = _is_restless(old, history, elapsed, is_scrolling=is_scrolling)


def wording(text: str) -> str:
    """A text without its figures, and without the dots of "Loading..."."""
    return _FIGURES.sub("", text)


def differs_in_figures_alone(old: Element, new: Element) -> bool:
    return (
        (old.label, old.value) != (new.label, new.value)
        and (wording(old.label), wording(old.value)) == (wording(new.label), wording(new.value))
        and not _has_moved(old, new)
    )


def _kind_of(element: Element) -> Hashable:
    if element.id:
        return element.role, element.id
    height = round(element.frame.centre.y) if element.frame else 0
    return element.role, wording(element.label), height


def _has_moved(old: Element, new: Element) -> bool:
    """A frame follows a text's length or a spinner's turn, but an edge or its middle stays put."""
    if not (old.frame and new.frame):
        return False
    a, b = old.frame, new.frame
    shifts = (a.x - b.x, a.right - b.right, a.centre.x - b.centre.x)
    return abs(a.centre.y - b.centre.y) > 1 or min(map(abs, shifts)) > 1


def _is_restless(old: Element, history: _History, elapsed: float, *, is_scrolling: bool) -> bool:
    new, ticks = history.element, history.ticks
    if differs_in_figures_alone(old, new):
        is_a_clock = new.role == "progress" or _keeps_time(old, new, elapsed)
        return old.restless or len(ticks) > 1 or (is_a_clock and not old.still)
    if is_scrolling and _has_moved(old, new):
        return False
    if (old.label, old.value) == (new.label, new.value):
        is_spinning = bool(
            old.frame and new.frame and math.dist(old.frame.centre, new.frame.centre) < 1
        )
        if old.restless or is_spinning:
            return True
    return len(ticks) > 2 and ticks[-1] - ticks[0] > _LONGER_THAN_ANY_TRANSITION


def _keeps_time(old: Element, new: Element, elapsed: float) -> bool:
    """Whether it shows a time that has moved no further than time itself has."""
    before, after = _seconds(old), _seconds(new)
    return not new.is_control and 0 < abs(after - before) <= elapsed + 1


def _seconds(element: Element) -> float:
    if not (found := _TIME.search(f"{element.label[:100]} {element.value[:100]}")):
        return math.nan
    parts = reversed(found[0].replace(",", ".").split(":"))
    return sum(float(part) * 60.0**place for place, part in enumerate(parts))


def _tells_the_time(element: Element, now: float) -> bool:
    """A clock without seconds rests for a minute, and then changes by itself."""
    return ":" in element.label and f":{time.localtime(now).tm_min:02}" in element.label
