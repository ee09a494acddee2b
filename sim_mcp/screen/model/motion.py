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

from sim_mcp.screen.model.element import Element
from sim_mcp.screen.model.roles import FIELDS, TOGGLES
from sim_mcp.screen.model.screen import Screen

STILL_SECONDS = 1.2
"""Longer than the step of a clock that shows seconds."""

_SHORTEST_REST = 0.6
_LONGER_THAN_ANY_TRANSITION = 1.5
_MOST_THAT_MOVE_ALONE = 3
_TICKS_KEPT = 50
_LARGEST_SPINNER = 64
_FIGURES = re.compile(r"[\d.…]+")
_TIME = re.compile(r"(?:\d+:)+\d\d(?:[.,]\d+)?|\d+(?:[.,]\d+)?(?= ?(?:s|secs?|seconds?)\b)")
_NEVER_RESTLESS = FIELDS | TOGGLES | {"picker"}


@dataclass(slots=True)
class _History:
    element: Element
    changed_at: float
    ticks: tuple[float, ...] = ()
    """When it has changed since the last input."""
    step: float = math.inf
    """The time between its last two changes."""
    has_kept_time: bool = False
    """Whether its last change was such as a clock or a progress bar makes."""


class Motion:
    """What one lease has learnt. It sets `slot`, `restless` and `still` on each reading."""

    def __init__(self) -> None:
        self._histories: dict[Hashable, _History] = {}
        self._context = ""
        self._read_at = 0.0

    def observe(self, screen: Screen, now: float, *, undisturbed: bool) -> None:
        """Learn from a reading at wall-clock `now`. `undisturbed`: nothing came between."""
        former = self._histories if screen.context == self._context else {}
        elapsed, self._context = now - self._read_at, screen.context
        self._read_at = screen.read_at = now
        self._histories = histories = {}
        changed, counts = [], dict[Hashable, int]()
        for element in screen.elements:
            kind = _kind_of(element)
            counts[kind] = rank = counts.get(kind, 0) + 1
            element.slot = slot = (kind, rank)
            history = histories[slot] = former.get(slot) or _History(element, now)
            old, history.element = history.element, element
            history.ticks = history.ticks if undisturbed else ()
            if (old.label, old.value, old.frame) != (element.label, element.value, element.frame):
                changed.append((old, history))
            elif (rest := now - history.changed_at) < STILL_SECONDS:
                element.restless = old.restless and rest < max(3 * history.step, _SHORTEST_REST)
            else:
                history.ticks, history.has_kept_time, element.restless = (), False, False
                element.still = not _tells_the_time(element, now)
        is_scrolling = sum(_has_moved(old, h.element) for old, h in changed) > _MOST_THAT_MOVE_ALONE
        for old, history in changed:
            new = history.element
            history.step, history.changed_at = now - history.changed_at, now
            if undisturbed and not is_scrolling:
                history.ticks = (*history.ticks[-_TICKS_KEPT:], now)
            keeps_time = differs_in_figures_alone(old, new) and _keeps_time(old, new, elapsed)
            is_a_clock = (undisturbed and history.has_kept_time) or _tells_the_time(new, now)
            history.has_kept_time = keeps_time
            if new.role not in _NEVER_RESTLESS and not (is_scrolling and _has_moved(old, new)):
                new.restless = (keeps_time and is_a_clock) or _is_restless(old, new, history.ticks)


def changed_by_itself(old: Element, new: Element, elapsed: float) -> bool:
    """Whether all that tells a restless element from an earlier reading of it is its own doing.

    One that was still has been set going, and a clock that has jumped has been reset.
    """
    has_jumped = abs(_seconds(new) - _seconds(old)) > elapsed + 1
    is_alike = (wording(old.label), wording(old.value)) == (wording(new.label), wording(new.value))
    return new.restless and is_alike and not (old.still or has_jumped)


def has_only_turned(old: Element, new: Element) -> bool:
    """Whether the two frames are those of a small square that turns on the spot.

    This needs no history, which misleads when two readings catch a spinner at the same angle.
    """
    if not (old.frame and new.frame):
        return False
    a, b = sorted((old.frame, new.frame), key=lambda frame: frame.width)
    return (
        all(abs(frame.width - frame.height) < 1 for frame in (a, b))
        and math.dist(a.centre, b.centre) < 1
        and b.width < min(a.width * math.sqrt(2) + 1, _LARGEST_SPINNER)
    )


def looks_like_a_clock(element: Element) -> bool:
    return element.role == "progress" or not math.isnan(_seconds(element))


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
    # A frame follows a text's length or a spinner's turn, but an edge or its middle stays put.
    if not (old.frame and new.frame):
        return False
    a, b = old.frame, new.frame
    shifts = (a.x - b.x, a.right - b.right, a.centre.x - b.centre.x)
    return abs(a.centre.y - b.centre.y) > 1 or min(map(abs, shifts)) > 1


def _is_restless(old: Element, new: Element, ticks: tuple[float, ...]) -> bool:
    if differs_in_figures_alone(old, new) and new.role != "slider":
        return old.restless or len(ticks) > 1
    if (wording(old.label), wording(old.value)) == (wording(new.label), wording(new.value)):
        centres = [e.frame.centre for e in (old, new) if e.frame]
        is_spinning = old.value == new.value and len(centres) > 1 and math.dist(*centres) < 1
        if old.restless or is_spinning:
            return True
    return len(ticks) > 2 and ticks[-1] - ticks[0] > _LONGER_THAN_ANY_TRANSITION


def _keeps_time(old: Element, new: Element, elapsed: float) -> bool:
    """Whether it shows progress, or a time that has moved no further than time itself has."""
    return new.role == "progress" or 0 < abs(_seconds(new) - _seconds(old)) <= elapsed + 1


def _seconds(element: Element) -> float:
    if not (found := _TIME.search(f"{element.label[:100]} {element.value[:100]}")):
        return math.nan
    parts = reversed(found[0].replace(",", ".").split(":"))
    return sum(float(part) * 60.0**place for place, part in enumerate(parts))


def _tells_the_time(element: Element, now: float) -> bool:
    """A clock without seconds rests for a minute, and then changes by itself."""
    return ":" in element.label and f":{time.localtime(now).tm_min:02}" in element.label
