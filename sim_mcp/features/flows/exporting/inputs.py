"""The commands that repeat a lease's touches, typing and waits."""

import math
from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from sim_mcp.base.actions import Action
from sim_mcp.base.errors import Failure
from sim_mcp.base.masking import MASK
from sim_mcp.features.flows.exporting.draft import Draft
from sim_mcp.features.flows.exporting.selectors import Keys, translated
from sim_mcp.features.flows.model.templates import literal
from sim_mcp.screen.model import commands as c
from sim_mcp.screen.model import keys
from sim_mcp.screen.model.export import is_secret
from sim_mcp.screen.model.geometry import Point, Rect
from sim_mcp.screen.model.roles import TOGGLES
from sim_mcp.screen.model.selectors import Selector
from sim_mcp.screen.model.steps import parse_steps

_LONG_PRESS_SECONDS = 0.5
_SWIPE_SECONDS = 0.3
_AT_ONCE_MS = 500
_MS_A_POINT = 3
"""A stroke this slow leaves a list gliding for less than half a screen."""
_IPHONE = (402, 874)
"""The screen of a record that gives no size."""
_NAMED_KEYS = {keys.Chord(keys.RETURN): "Enter", keys.Chord(keys.BACKSPACE): "Backspace"}
_CHARACTERS = {keys.chord_for(chr(code)): chr(code) for code in range(32, 127)}


class Inputs:
    """The writer of one lease's batch steps, in order.

    A list that a flow has scrolled comes to rest at another place than it did under the lease.
    So from then on each target in that list is scrolled to, which costs nothing if it shows.
    """

    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._action = Action("", "")
        self._anchors: dict[int, tuple[Point, bool]] = {}
        """By page, where the thing last scrolled to was, and whether the list moved sideways."""
        self._waited_ms = 0
        self._secret_ended_at = -1

    def forget_scrolling(self) -> None:
        self._anchors.clear()

    def write_scrolling(self, action: Action) -> None:
        """What is left of an input that failed: the lists that it moved."""
        self._action = action
        self._repeat_scrolling()

    def write(self, action: Action, line: str) -> None:
        self._action, is_hidden = action, is_secret(line)
        try:
            (step,) = parse_steps([f"{line.removesuffix('--secret')} _" if is_hidden else line])
        except Failure:
            self._draft.leave_out(line.partition(" ")[0])
            return
        command, waited = step.command, self._waited_ms
        self._waited_ms = waited + action.ms if isinstance(command, c.Wait | c.Sleep) else 0
        match command:
            case c.Tap(action=None):
                self._tap(command)
            case c.Type():
                self._type(command, is_hidden)
            case c.SetValue(attribute=None):
                self._set_value(command)
            case c.Swipe(start, end, seconds):
                self._flick(start, end, seconds)
            case c.Gesture(preset, seconds) if preset.startswith(("scroll", "swipe")):
                self._flick(*command.path(self._bounds), seconds)
            case c.Scroll():
                self._scroll(command)
            case c.Touch("drag", hold=None | 0) if action.point and action.to:
                self._repeat_scrolling()
                self._repeat_strokes([(*action.point, *action.to)])
            case c.Keys(chords):
                self._keys(chords)
            case c.Button("home" | "lock" as name):
                self._draft.add("pressKey", name.title())
            case c.AnswerAlert(str(button)):
                self._tap(c.Tap(Selector(label=button)))
            case c.Wait():
                self._wait(command, waited)
            case c.Sleep(seconds):
                never = {"visible": {"id": "no such element"}, "optional": True}
                more = {"timeout": waited + round(seconds * 1000), "label": f"Wait {seconds:g} s"}
                self._draft.add("extendedWaitUntil", never | more)
            case c.Gesture(name) | c.Button(name):
                self._draft.leave_out(name)
            case _:
                self._draft.leave_out(f"this kind of {step.verb}")

    def _tap(self, tap: c.Tap) -> None:
        if not (target := self._reach(tap.spot)):
            self._draft.leave_out("a tap on an element with no name")
        elif tap.count > 2:
            self._draft.add("tapOn", target | {"repeat": tap.count})
        elif tap.count == 2:
            self._draft.add("doubleTapOn", _short(target))
        else:
            word = "longPressOn" if tap.hold >= _LONG_PRESS_SECONDS else "tapOn"
            self._draft.add(word, _short(target))

    def _reach(self, spot: c.Spot) -> Keys | None:
        """Bring a target into view, and return how a tap names it."""
        action = self._action
        point = spot if isinstance(spot, Point) else action.point and Point(*action.point)
        target = None
        if isinstance(spot, Selector):
            # Our own index counts in another order, so the point is the better guess.
            is_plain = spot.index is None or not point
            target = action.selector or (translated(spot) if is_plain else None)
        if not target or "index" in target:
            self._repeat_scrolling()
        elif action.strokes:
            self._scroll_to(target, _direction(action.strokes[0]))
        elif action.page in self._anchors and action.in_list_at:
            (anchor, is_sideways), (x, y) = self._anchors[action.page], action.in_list_at
            ways = ("left", "right") if is_sideways else ("up", "down")
            self._scroll_to(target, ways[x > anchor.x if is_sideways else y > anchor.y])
        return target or ({"point": _in_points(point)} if point else None)

    def _scroll_to(self, target: Keys, direction: str) -> None:
        action, search = self._action, {"element": _short(target), "direction": direction.upper()}
        if not action.strokes:
            # Under the lease it showed well enough, though maybe not whole.
            self._draft.add("scrollUntilVisible", search | {"visibilityPercentage": 30})
            return
        # A search that took long under the lease might run out of Maestro's 20 s.
        more = {"timeout": 5 * action.ms} if action.ms > 4000 else {}
        self._draft.add("scrollUntilVisible", search | more)
        place = Point(*action.in_list_at) if action.in_list_at else self._bounds.centre
        self._anchors[action.page] = place, direction in ("left", "right")

    @property
    def _bounds(self) -> Rect:
        return Rect(0, 0, *(self._action.size or _IPHONE))

    def _scroll(self, scroll: c.Scroll) -> None:
        action = self._action
        target = scroll.until and (action.selector or translated(scroll.until))
        # Maestro searches only the list in the middle of the screen.
        if target and "index" not in target and not scroll.within:
            self._scroll_to(target, scroll.direction)
        elif action.strokes or target:
            self._repeat_scrolling()
        else:
            finger = {"down": "UP", "up": "DOWN", "left": "RIGHT", "right": "LEFT"}
            self._draft.add("swipe", {"direction": finger[scroll.direction]})

    def _repeat_scrolling(self) -> None:
        if strokes := self._action.strokes:
            self._repeat_strokes(strokes)
            is_sideways = _direction(strokes[-1]) in ("left", "right")
            self._anchors[self._action.page] = self._bounds.centre, is_sideways

    def _flick(self, start: Point, end: Point, seconds: float | None) -> None:
        self._swipe(start, end, round((seconds or _SWIPE_SECONDS) * 1000))
        # One that goes sideways more often turns a page or opens a row than scrolls.
        if _direction((*start, *end)) in ("up", "down"):
            self._anchors[self._action.page] = self._bounds.centre, False

    def _repeat_strokes(self, strokes: Sequence[tuple[float, float, float, float]]) -> None:
        for stroke in strokes:
            start, end = Point(*stroke[:2]), Point(*stroke[2:])
            if start == end:
                self._draft.add("tapOn", {"point": _in_points(start)})
            else:
                self._swipe(start, end, max(300, round(math.dist(start, end) * _MS_A_POINT)))

    def _swipe(self, start: Point, end: Point, ms: int) -> None:
        self._draft.add("swipe", self._ends(start, end) | {"duration": ms})

    def _ends(self, start: Point, end: Point) -> dict[str, Any]:
        """In percentages, which fit any screen, unless the stroke was aimed at an element."""
        action, ends = self._action, {"start": start, "end": end}
        if action.element or not action.size:
            return {name: _in_points(point) for name, point in ends.items()}
        width, height = action.size
        return {
            name: ",".join(f"{min(max(round(100 * n), 0), 99)}%" for n in (x / width, y / height))
            for name, (x, y) in ends.items()
        }

    def _type(self, typing: c.Type, is_hidden: bool) -> None:
        draft, element = self._draft, self._action.element or {}
        if typing.field:
            self._tap(c.Tap(typing.field))
        if typing.clear:
            draft.add("eraseText")
        if not is_hidden:
            if typing.text:
                draft.add("inputText", literal(typing.text))
        # A secret that was entered key by key is still one secret.
        elif element or self._secret_ended_at != draft.size:
            draft.add("inputText", draft.variable(element.get("id") or element.get("label") or ""))
            self._secret_ended_at = -1 if element else draft.size
            if self._action.ends_with_return:
                draft.add("pressKey", "Enter")

    def _set_value(self, command: c.SetValue) -> None:
        action = self._action
        if (action.element or {}).get("role") in TOGGLES:
            # With no point, it had the value already.
            if action.point:
                self._tap(c.Tap(command.selector))
        elif action.strokes:
            self._repeat_strokes(action.strokes)
        elif action.result.get("changed") != "nothing":
            self._draft.leave_out("setting a value")

    def _keys(self, chords: Sequence[keys.Chord]) -> None:
        typed = ""
        for chord in (*chords, None):
            if chord in _CHARACTERS:
                typed += _CHARACTERS[chord]
                continue
            if typed:
                self._draft.add("inputText", literal(typed))
                typed = ""
            if chord in _NAMED_KEYS:
                self._draft.add("pressKey", _NAMED_KEYS[chord])
            elif chord:
                self._draft.leave_out(f"the key {chord}")

    def _wait(self, wait: c.Wait, waited_ms: int) -> None:
        wanted, action = wait.selector, self._action
        if wanted.label and (label := (action.element or {}).get("label")):
            # Ours takes straight quotes for curly ones, and the like.
            wanted = replace(wanted, label=label)
        targets = [translated(wanted) or action.selector or {}]
        if wanted.value and not wanted.id and (wanted.label or wanted.contains):
            # A selector has one text, so it takes two.
            targets.append(translated(replace(wanted, value=None)))
        is_vague = wait.absent and (len(targets) > 1 or MASK in str(wanted))
        is_off_screen = action.in_list_at and not self._bounds.holds(Point(*action.in_list_at))
        if is_vague or is_off_screen or not targets[0]:
            self._draft.leave_out("a wait for what has no name, or does not show")
            return
        # Scrolling for something that is yet to come would run past its place.
        if action.in_list_at and action.ms < _AT_ONCE_MS:
            self._reach(wanted)
        for target in targets:
            shown = _short(target if wait.enabled is None else target | {"enabled": wait.enabled})
            if wait.timeout:
                # Maestro counts from the last input, not from the start of the step.
                timeout = waited_ms + round(wait.timeout * 1000)
                key = "notVisible" if wait.absent else "visible"
                self._draft.add("extendedWaitUntil", {key: shown, "timeout": timeout})
            else:
                self._draft.add("assertNotVisible" if wait.absent else "assertVisible", shown)


def _short(target: Keys) -> Any:
    return target["text"] if target.keys() == {"text"} else target


def _in_points(point: Point) -> str:
    return f"{round(point.x)},{round(point.y)}"


def _direction(stroke: tuple[float, float, float, float]) -> str:
    """Where the content lies that a stroke brings into view."""
    across, down = stroke[0] - stroke[2], stroke[1] - stroke[3]
    if abs(across) > abs(down):
        return "right" if across > 0 else "left"
    return "down" if down > 0 else "up"
