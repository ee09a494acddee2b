"""What the agents did and were told, on the clock that the virtual Mac's log uses too."""

import json
import math
import re
from collections import Counter
from dataclasses import dataclass, field

# Every action carries a number that shows in the Mac's log: in a word, or as where it touches.
_LEFT, _TOP, _WIDTH, _HEIGHT = 10, 80, 380, 40
_WORD = "stress-mark-"
_TEXT = "text-of-"

TAPPED_BY_NAME = ("email", "crash", "coffee")
"""Touches on these carry no number. They lie below the points that do."""


def point_of(mark):
    assert mark < _WIDTH * _HEIGHT, "the screen has no unused point left"
    return _LEFT + mark % _WIDTH, _TOP + mark // _WIDTH


def mark_at(x, y):
    return round(x) - _LEFT + (round(y) - _TOP) * _WIDTH


def word_of(mark):
    return f"{_WORD}{mark}"


def mark_in(args):
    return next((int(arg.rpartition(_WORD)[2]) for arg in args if _WORD in arg), None)


def text_of(agent):
    """What an agent types, copies and mocks."""
    return f"{_TEXT}{agent}."


@dataclass(eq=False)
class Hold:
    """One answered grant."""

    agent: str
    udid: str
    since: float
    ttl: float
    renewed: float
    """When the last call that succeeded was sent. The daemon renewed it no earlier."""
    fresh: bool = False
    given_up: float = math.inf
    """When its release was first sent."""
    denied: tuple[float, str] | None = None
    """When its holder was first told that the lease is no more, and in what words."""
    installed: float = math.inf
    """When it was first told that its own build was installed."""
    authors: set[str] = field(default_factory=set)
    """The agents whose text was in its replies."""
    deaths: set[int] = field(default_factory=set)
    """The processes of whose end it was told."""
    further_crashes: int = 0
    """How many more it was told to look up."""

    def hear(self, reply):
        self.authors.update(re.findall(rf"{_TEXT}([\w-]+)\.", json.dumps(reply)))
        for name in ("crash", "app_exited"):
            for death in filter(None, [reply.get(name), *reply.get(f"earlier_{name}", ())]):
                self.deaths.add(death["pid"])
                self.further_crashes += int(death.get("others", "0").split()[0])

    @property
    def until(self):
        """The holder had every right to the simulator from `since` until then."""
        return min(self.given_up, self.renewed + self.ttl)


@dataclass
class Act:
    hold: Hold
    tool: str
    outcome: str = "unknown"
    """Or "done", or "refused"."""


@dataclass
class Diary:
    holds: list[Hold] = field(default_factory=list)
    acts: list[Act] = field(default_factory=list)
    """An act's mark is its index."""
    lost_tickets: list[str] = field(default_factory=list)
    bugs: list[str] = field(default_factory=list)
    counts: Counter = field(default_factory=Counter)
    successes: Counter = field(default_factory=Counter)
    """By tool."""
    failures: Counter = field(default_factory=Counter)
