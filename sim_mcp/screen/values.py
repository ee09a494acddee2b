"""Setting a switch, a slider or a picker wheel. Each is read back, as an app may refuse a value."""

import re
from collections.abc import Awaitable, Callable
from functools import partial
from itertools import pairwise

from sim_mcp.base.errors import Code, Failure
from sim_mcp.screen import held_touch, touch_point
from sim_mcp.screen.call import ScreenCall
from sim_mcp.screen.driver import Ability
from sim_mcp.screen.model import listing
from sim_mcp.screen.model.diff import Diff
from sim_mcp.screen.model.element import Element
from sim_mcp.screen.model.geometry import Point, Rect
from sim_mcp.screen.model.roles import TOGGLES
from sim_mcp.screen.model.screen import Screen
from sim_mcp.screen.model.selectors import fold, invalid
from sim_mcp.screen.scrolling import SECONDS_FOR_A_ROUND
from sim_mcp.screen.settling import settle, watch

_TRUTH = {"1": "1", "on": "1", "true": "1", "0": "0", "off": "0", "false": "0"}
_PERCENTAGE = re.compile(r"\s*(\d{1,3}(?:[.,]\d+)?)\s*(%?)\s*")
_NUMBER = re.compile(r"\D*(\d{1,9})\D*")
_PLACE_IN_WHEEL = re.compile(r",[^,]*\d+\D+\d+[^,]*\Z")
"""As in "March, 3 of 12"."""
_NEAR_ENOUGH = 1.5
_KNOB_RADIUS = 14
_SHORTEST_DRAG = 14
_SLIDER_DRAGS = 3
_DRAG_SECONDS = 0.3
_WHEEL_ROW = 32
_MOST_ROWS_A_DRAG = 10


async def set_control(
    call: ScreenCall,
    screen: Screen,
    element: Element,
    value: str,
    tap: Callable[[Element], Awaitable[None]],
) -> None:
    """Set a control, and raise `not_set` if it then shows something else."""
    driver = call.driver
    if element.role in TOGGLES:
        await _set_toggle(call, element, value, tap)
    elif element.role in driver.settable:
        value = f"{_wanted_percentage(value):g}" if element.role == "slider" else value
        if driver.can(Ability.TOUCH) and not driver.can(Ability.PRESS):
            await touch_point.point_on(call, screen, element)
        await call.send(partial(driver.set_value, element, value))
        now = await _read_back(call, element)
        # A web page's menu takes an option's value, and shows its text.
        if now and not (_shows(now, value) or (now.role == "popup" and now.value != element.value)):
            raise _not_set(now, value)
    elif element.role == "slider" and driver.can(Ability.TOUCH):
        await _drag_slider(call, screen, element, _wanted_percentage(value))
    elif element.role == "picker" and driver.can(Ability.TOUCH):
        await _turn_wheel(call, screen, element, value)
    else:
        raise driver.unsupported(f"setting a {element.role}", driver.advise("ui_tap", "ui_touch"))


async def _set_toggle(
    call: ScreenCall, toggle: Element, value: str, tap: Callable[[Element], Awaitable[None]]
) -> None:
    if (wanted := _TRUTH.get(value.strip().lower())) is None:
        raise invalid(f"A {toggle.role} takes 1 or 0 (or on, off, true, false).")
    if toggle.role == "radio" and (toggle.value, wanted) == ("1", "0"):
        raise invalid("A radio button goes off only when another of its group is chosen.")
    if toggle.value != wanted:
        await tap(toggle)
        if (now := await _read_back(call, toggle)) and now.value != wanted:
            raise _not_set(now, wanted)


async def _drag_slider(call: ScreenCall, screen: Screen, slider: Element, wanted: float) -> None:
    if _percentage(slider.value) is None:
        what = f"setting a slider that shows {listing.quoted(slider.value, 80)}, not a percentage"
        raise call.driver.unsupported(what, "Drag its knob with ui_touch.")
    now: Element | None = slider
    is_mirrored, has_moved = screen.is_mirrored, False
    for attempt in range(_SLIDER_DRAGS):
        if not now or (shown := _percentage(now.value)) is None or _shows(now, f"{wanted:g}"):
            break
        grip = partial(_knobs, shown, is_mirrored)
        now = await touch_point.expose(call, await call.current(), now, grip)
        start, end = (_knob(now.frame or Rect(), share, is_mirrored) for share in (shown, wanted))
        stops = [start, end]
        if abs(end.x - start.x) < _SHORTEST_DRAG:
            # So short a drag would count as a tap.
            stops.insert(
                1, _knob(now.frame or Rect(), 50 if abs(shown - 50) > 20 else 90, is_mirrored)
            )
        for here, there in pairwise(stops):
            await _drag(call, here, there)
        earlier, now = now, await _read_back(call, now)
        if now and now.value == earlier.value and (has_moved or attempt):
            break
        # Nothing says which way a slider runs, so one that did not move may run the other.
        has_moved = bool(now and now.value != earlier.value)
        is_mirrored ^= not has_moved
    if now and not _shows(now, f"{wanted:g}"):
        raise _not_set(now, f"{wanted:g}%")


def _knobs(percentage: float, is_mirrored: bool, track: Rect) -> list[Point]:
    return [_knob(track, percentage, is_mirrored)]


def _knob(track: Rect, percentage: float, is_mirrored: bool) -> Point:
    along = _KNOB_RADIUS + (track.width - 2 * _KNOB_RADIUS) * percentage / 100
    return Point(track.right - along if is_mirrored else track.x + along, track.centre.y)


async def _turn_wheel(call: ScreenCall, screen: Screen, wheel: Element, wanted: str) -> None:
    # No tree lists a wheel's rows, so it is turned a row at a time: to one end, then the other.
    if _shows(wheel, wanted):
        return
    wheel = await touch_point.expose(call, screen, wheel, _beside_the_choice)
    if stuck := await _search(call, wheel, wanted):
        raise _not_set(await _search(call, stuck, wheel.value) or wheel, wanted)


def _beside_the_choice(wheel: Rect) -> list[Point]:
    return [Point(wheel.centre.x, wheel.centre.y + way * _WHEEL_ROW) for way in (1, -1)]


async def _search(call: ScreenCall, wheel: Element, wanted: str) -> Element | None:
    """Turn the wheel until it shows the row, and return it as it then is."""
    seen, way, ends, pitch = {wheel.value}, 1, 0, None
    while not _shows(wheel, wanted):
        if call.time_left < SECONDS_FOR_A_ROUND:
            message = (
                f"Time ran out with {listing.name(wheel)} at {listing.quoted(wheel.value, 80)}."
            )
            raise Failure(Code.TIMEOUT, f"{message} Repeat the call to go on.", outcome="done")
        gap = _numeric_gap(wheel.value, wanted)
        rows = round(gap / pitch) if gap and pitch else way
        await _turn_by(call, wheel.frame or Rect(), rows or way)
        if not (now := await _read_back(call, wheel)):
            break
        if abs(rows) == 1 and (moved := _numeric_gap(wheel.value, now.value)) and not pitch:
            pitch = moved * rows
        is_at_an_end = now.value == wheel.value
        ends += is_at_an_end
        is_going_round = now.value in seen and not (ends or _shows(now, wanted))
        if ends > 1 or is_going_round or (is_at_an_end and pitch and gap):
            return now
        way, wheel = -way if is_at_an_end else way, now
        seen.add(now.value)
    return None


async def _turn_by(call: ScreenCall, wheel: Rect, rows: int) -> None:
    """A tap beside the chosen row moves by exactly one. A drag moves by about as many as asked."""
    start = _beside_the_choice(wheel)[rows < 0]
    if abs(rows) < 3:
        call.strokes.append((*start, *start))
        await held_touch.send_gesture(call, partial(call.driver.tap, start), start)
        return
    travel = max(-_MOST_ROWS_A_DRAG, min(rows, _MOST_ROWS_A_DRAG)) * _WHEEL_ROW
    lowest = (await call.current()).bounds.bottom - _WHEEL_ROW
    end = Point(start.x, min(max(start.y - travel, _WHEEL_ROW), lowest))
    await _drag(call, start, end)


async def _drag(call: ScreenCall, start: Point, end: Point) -> None:
    call.strokes.append((*start, *end))
    await held_touch.send_gesture(call, partial(call.driver.drag, start, end, _DRAG_SECONDS), end)


def _numeric_gap(shown: str, wanted: str) -> int | None:
    here, there = (_NUMBER.fullmatch(_PLACE_IN_WHEEL.sub("", text)) for text in (shown, wanted))
    return int(there[1]) - int(here[1]) if here and there else None


async def _read_back(call: ScreenCall, control: Element) -> Element | None:
    """The control as it is now, or None if it has led to an alert or another page."""

    def has_changed(diff: Diff) -> bool:
        now = diff.after.by_ref.get(control.ref)
        return not now or now.value != control.value or diff.extent == "alert"

    await watch(call, partial(settle, call, has_changed))
    screen = call.screen
    is_behind_an_alert = screen and screen.alert and not (call.before and call.before.alert)
    return screen.by_ref.get(control.ref) if screen and not is_behind_an_alert else None


def _shows(control: Element, wanted: str) -> bool:
    if control.role == "slider":
        shown, asked = _percentage(control.value), _percentage(wanted)
        return shown is None or asked is None or abs(shown - asked) <= _NEAR_ENOUGH
    shown_text, asked_text = fold(control.value).casefold(), fold(wanted).casefold()
    return asked_text in (shown_text, _PLACE_IN_WHEEL.sub("", shown_text))


def _percentage(text: str) -> float | None:
    found = _PERCENTAGE.fullmatch(fold(text).replace("٪", "%"))
    return float(found[1].replace(",", ".")) if found else None


def _wanted_percentage(value: str) -> float:
    wanted = _percentage(value)
    if wanted is None or wanted > 100 or (0 < wanted < 1 and "%" not in value):
        raise invalid("A slider takes a percentage from 0 to 100, such as 30 or 30%.")
    return wanted


def _not_set(control: Element, wanted: str) -> Failure:
    shown, asked = listing.quoted(control.value, 80), listing.quoted(wanted, 80)
    message = f"{listing.name(control)} did not take {asked}, and shows {shown}."
    advice = "The app may not allow that value. Check with ui_screenshot."
    return Failure("not_set", f"{message} {advice}", outcome="done")
