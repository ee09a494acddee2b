"""Telling what changes by itself from what an input did, on a clock that the test sets."""

import time

import pytest

from sim_mcp.screen.model.diff import compare
from sim_mcp.screen.model.element import Element, Tree
from sim_mcp.screen.model.geometry import Rect
from sim_mcp.screen.model.motion import Motion
from sim_mcp.screen.model.refs import Refs
from sim_mcp.screen.model.screen import Screen

START = time.mktime((2026, 1, 1, 9, 41, 0, 0, 0, -1))
TAP = "an input"


def outcome(*readings, role="text"):
    """How the last reading differs from that before the last `TAP`.

    Each is (seconds, text), or (seconds, text, frame).
    """
    motion, refs, undisturbed, screen = Motion(), Refs(), False, None
    for reading in readings:
        if reading is TAP:
            before, undisturbed = screen, False
            continue
        shown = {"value" if role == "switch" else "label": reading[1]}
        frame = reading[2] if len(reading) > 2 else Rect(0, 100, 100, 20)
        children = [Element(role, **shown, id="it", frame=frame)]
        children.append(Element("heading", "Page", frame=Rect(0, 50, 100, 20)))
        screen = Screen(Tree(Element("app", frame=Rect(0, 0, 402, 874), children=children)))
        motion.observe(screen, START + reading[0], undisturbed=undisturbed)
        screen, undisturbed = refs.assign(screen), True
    return compare(before, screen).extent


def running(start, count, offset=0):
    return [(start + n / 10, f"0:{offset + start + n / 10:04.1f}") for n in range(count)]


@pytest.mark.parametrize(
    "readings",
    [
        [(0, "0:05.0"), TAP, *running(0.2, 3, 5)],
        [(0, "12 s"), TAP, (0.2, "11 s"), (0.8, "11 s"), (1.2, "10 s")],
        [(0, "Sent 5 kB"), TAP, (0.2, "Sent 7 kB"), (0.3, "Sent 9 kB"), (0.4, "Sent 12 kB")],
        [(0, "9:41"), (59.9, "9:41"), TAP, (60.1, "9:42")],
    ],
)
def test_a_clock_is_no_result(readings):
    assert outcome(*readings) == "nothing"


@pytest.mark.parametrize(
    "readings",
    [
        [(0, "Alarm 7:10"), TAP, (0.2, "Alarm 7:10"), (0.3, "Alarm 7:11"), (1.6, "Alarm 7:11")],
        [*running(0, 4, 30), TAP, (0.5, "0:00.0"), (0.6, "0:00.0")],
        [*running(0, 4), TAP, (0.5, "0:00.4"), (1.2, "0:00.4")],
        [(0, "0:00.0"), (2, "0:00.0"), TAP, *running(2.1, 4, -2)],
        [(0, "Sent 1%"), (0.1, "Sent 2%"), (0.2, "Sent 3%"), TAP, (0.4, "Upload failed")],
    ],
    ids=["set", "reset", "stopped", "started", "reworded"],
)
def test_what_an_input_does_to_a_clock_is_a_result(readings):
    assert outcome(*readings) == "elements"


@pytest.mark.parametrize("role", ["text", "switch"])
def test_quick_taps_whose_results_come_late_are_not_taken_for_ticks(role):
    readings = [(0, "0")]
    for n in range(4):
        readings += [TAP, (0.4 * n + 0.2, f"{n % 2}"), (0.4 * n + 0.3, f"{(n + 1) % 2}")]
        assert outcome(*readings, role=role) == "elements"


def square(seconds, side, x=200):
    return seconds, "In progress", Rect(x - side / 2, 400 - side / 2, side, side)


@pytest.mark.parametrize(
    "readings",
    [
        [square(0, 20), TAP, square(0.2, 28.28), square(1.5, 28.28)],
        [square(0, 20), TAP, square(0.1, 24), square(0.2, 28.28), square(0.9, 28.28)],
        [square(0, 52.33), square(1.5, 52.33), TAP, square(1.7, 40), square(2.4, 37)],
    ],
)
def test_a_spinner_that_is_read_twice_at_one_angle_is_no_result(readings):
    assert outcome(*readings) == "nothing"


@pytest.mark.parametrize(
    ("side", "after"),
    [(200, square(2, 260)), (20, square(2, 40)), (20, square(2, 20, x=240))],
    ids=["zoomed", "doubled", "moved"],
)
def test_a_square_that_does_more_than_turn_is_a_result(side, after):
    assert outcome(square(0, side), square(1.5, side), TAP, after) == "elements"
