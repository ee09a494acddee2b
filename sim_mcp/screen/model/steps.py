"""Commands as lines of text: AXe's batch steps, and further ones in the same style.

No message from here repeats a step's words, since they may be a password.
"""

import math
import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from difflib import get_close_matches
from typing import Any, get_args

from msgspec import Struct

from sim_mcp.base.errors import Failure, suggestion
from sim_mcp.screen.model import commands as c
from sim_mcp.screen.model.geometry import Point
from sim_mcp.screen.model.keys import Chord, parse_chord
from sim_mcp.screen.model.selectors import Selector, invalid, make_selector, parse_selector

MAX_STEPS = 50

_SWITCHES = {"--down", "--up", "--clear", "--absent", "--enabled", "--disabled", "--secret"}
_SWITCHES |= {"--accept", "--dismiss", "--stdin"}
# AXe needs these to be told what the daemon finds out for itself.
_NEEDLESS = {"--screen-width", "--screen-height", "--delta", "--steps", "--tap-style"}
_NEEDLESS |= {"--poll-interval"}
_WORD = re.compile(r"""\s*((?:[^\s'"\\]|\\.|'[^']*'|"(?:[^"\\]|\\.)*")+)""", re.DOTALL)
_QUOTING = re.compile(r"""['"\\]""")
_OPTION = re.compile(r"--[a-z]+(-[a-z]+)*|-[xy]")


class Step(Struct, frozen=True):
    number: int
    verb: str
    command: c.Command
    wait: float | None = None
    pre_delay: float = 0
    post_delay: float = 0

    def declared_seconds(self, default_wait: float) -> float:
        wait = default_wait if self.wait is None else self.wait
        return c.declared_seconds(self.command) + wait + self.pre_delay + self.post_delay


def parse_steps(lines: Sequence[str]) -> list[Step]:
    """Parse steps, skipping blank lines and comments. One `Failure` names all that are wrong."""
    steps, problems = [], []
    for number, text in enumerate(lines, 1):
        try:
            if words := list(_split(text)):
                steps.append(_parse(number, words))
        except Failure as failure:
            problems.append(f"Step {number}: {failure}")
    if problems or not steps:
        raise invalid(f"No step was run. {' '.join(problems[:5]) or 'All of them are blank.'}")
    return steps


def _split(text: str) -> Iterator[str]:
    """Split a line as a shell would, but expand nothing."""
    position = 0
    while (rest := text[position:].lstrip()) and not rest.startswith("#"):
        if not (word := _WORD.match(text, position)):
            raise invalid("A quote is not closed, or a backslash ends the step.")
        # shlex is slow enough that 50 long steps would hold up every other caller for seconds.
        yield "".join(shlex.split(word[1])) if _QUOTING.search(word[1]) else word[1]
        position = word.end()


class _Options:
    """A step's words. Each is taken once, and any that is left over is an error."""

    def __init__(self, words: Sequence[str]) -> None:
        self._named: dict[str, str] = {}
        self._bare: list[str] = []
        self._known: list[str] = []
        rest = iter(words)
        for word in rest:
            name, equals, value = word.partition("=")
            if word == "--":
                self._bare += rest
            elif not _OPTION.fullmatch(name):
                self._bare.append(word)
            elif name in self._named:
                raise invalid("An option is given twice.")
            elif equals or name in _SWITCHES:
                self._named[name] = value
            elif (following := next(rest, None)) is None:
                raise invalid(
                    "The last option has no value. Put -- before text that starts with -."
                )
            else:
                self._named[name] = following

    def text(self, name: str) -> str | None:
        """A name in angle brackets stands for the next word that is not an option."""
        self._known.append(name)
        if name.startswith("<"):
            return self._bare.pop(0) if self._bare else None
        return self._named.pop(name, None)

    def has(self, name: str) -> bool:
        self._known.append(name)
        return name in self._named

    def need(self, name: str) -> str:
        if (text := self.text(name)) is None:
            raise invalid(f"{name} is missing.")
        return text

    def flag(self, name: str) -> bool:
        return self.text(name) is not None

    def number(self, name: str, most: float = 10) -> float | None:
        if (text := self.text(name)) is None:
            return None
        try:
            number = float(text)
        except ValueError:
            number = math.nan
        if not 0 <= number <= most:
            raise invalid(f"{name} must be a number from 0 to {most:,}.")
        return number

    def choice(self, name: str, literal: Any, default: str | None = None) -> Any:
        if (text := self.text(name) or default) not in get_args(literal):
            raise invalid(f"{name} must be one of: {', '.join(get_args(literal))}.")
        return text

    def parsed(self, name: str) -> Selector | None:
        return parse_selector(text) if (text := self.text(name)) else None

    def selector(self, *, by_value: bool = True) -> Selector | None:
        index = self.number("--index", 100_000)
        return make_selector(
            selector=self.text("--selector"),
            ref=self.text("--ref"),
            id=self.text("--id"),
            label=self.text("--label"),
            contains=self.text("--contains"),
            value=self.text("--value") if by_value else None,
            element_type=self.text("--element-type"),
            index=None if index is None else int(index),
        )

    def element(self, *, by_value: bool = True) -> Selector:
        if not (selector := self.selector(by_value=by_value)):
            raise invalid("Name an element with --id, --label, --contains, --ref or --selector.")
        return selector

    def spot(self) -> c.Spot | None:
        return c.make_spot(self.selector(), self.number("-x", 100_000), self.number("-y", 100_000))

    def end(self, which: str, selector: str | None = None) -> c.Spot:
        x, y = (self.number(f"--{which}-{axis}", 100_000) for axis in "xy")
        if not (spot := c.make_spot(self.parsed(selector) if selector else None, x, y)):
            raise invalid(f"--{which}-x and --{which}-y are missing.")
        return spot

    def rest(self) -> list[str]:
        words, self._bare = self._bare, []
        return words

    def finish(self) -> None:
        if self._bare:
            raise invalid("It has too many words. Put text with spaces in quotes.")
        if self._named.keys() - _NEEDLESS:
            raise invalid("An option is unknown, or text that starts with - lacks a -- before it.")

    def hint(self) -> str:
        """The options that those left over may be misspellings of."""
        options = [known for known in self._known if known.startswith("-")]
        strays = sorted(self._named.keys() - _NEEDLESS)[:2]
        return "".join(
            f" Did you mean {m}?" for s in strays for m in get_close_matches(s, options, 1, 0.8)
        )


def _tap(o: _Options) -> c.Tap:
    count = o.number("--count", 3) or 1
    return c.Tap(c.required(o.spot()), int(count), o.number("--duration") or 0, o.text("--action"))


def _type(o: _Options) -> c.Type:
    if o.flag("--secret"):
        raise invalid("Replace --secret with the text, which was not recorded.")
    if o.flag("--stdin") or o.flag("--file"):
        raise invalid("Give the text in the step itself; no file is read.")
    text, field, clear = o.text("<text>") or "", o.spot(), o.flag("--clear")
    method = o.choice("--method", c.TypingMethod) if o.has("--method") else None
    o.finish()
    return c.Type(text, field, clear, method)


def _swipe(o: _Options) -> c.Swipe:
    start, end = o.end("start"), o.end("end")
    assert isinstance(start, Point) and isinstance(end, Point)
    return c.Swipe(start, end, o.number("--duration"))


def _drag(o: _Options) -> c.Touch:
    start, end = o.end("start", "--from"), o.end("end", "--to")
    return c.Touch("drag", start, end, o.number("--hold"), o.number("--duration"))


def _touch(o: _Options) -> c.Touch:
    down, up = o.flag("--down"), o.flag("--up")
    if down and up:
        return c.Touch("hold", o.spot(), hold=o.number("--delay") or 0.1)
    if not (down or up):
        raise invalid("It needs --down, --up or both.")
    return c.Touch("down" if down else "up", o.spot())


def _codes(text: str) -> tuple[int, ...]:
    codes = [code.strip() for code in text.split(",")]
    if len(codes) > 100 or not all(re.fullmatch(r"[0-9]{1,3}", n) and int(n) < 256 for n in codes):
        raise invalid("Key codes are up to 100 numbers from 0 to 255, with commas between.")
    return tuple(map(int, codes))


def _key(o: _Options) -> c.Keys:
    # To AXe a lone digit is a code, not the character.
    names = [name.zfill(2) if name.isdecimal() else name for name in o.rest()]
    if not 0 < len(names) <= 100:
        raise invalid("It needs from 1 to 100 keys.")
    return c.Keys(tuple(map(parse_chord, names)), o.number("--duration"), o.number("--delay", 5))


def _key_combo(o: _Options) -> c.Keys:
    modifiers = _codes(o.need("--modifiers"))
    return c.Keys(tuple(Chord(key, modifiers) for key in _codes(o.need("--key"))))


def _scroll(o: _Options) -> c.Scroll:
    direction = o.choice("<direction>", c.Direction, "down")
    until, within = o.parsed("--until"), o.parsed("--within")
    return c.Scroll(direction, until, within, o.number("--distance", 10_000))


def _alert(o: _Options) -> c.AnswerAlert:
    accept, dismiss = o.flag("--accept"), o.flag("--dismiss")
    if accept and dismiss:
        raise invalid("Pass --accept or --dismiss, not both.")
    return c.AnswerAlert(o.text("<button>"), "accept" if accept else "dismiss" if dismiss else None)


def _wait(o: _Options, default: float) -> c.Wait:
    enabled = True if o.flag("--enabled") else False if o.flag("--disabled") else None
    timeout = o.number("--timeout", 600)
    return c.Wait(o.element(), o.flag("--absent"), enabled, default if timeout is None else timeout)


def _sleep(o: _Options) -> c.Sleep:
    if (seconds := o.number("<seconds>", 60)) is None:
        raise invalid("<seconds> is missing.")
    return c.Sleep(seconds)


_VERBS: dict[str, Callable[[_Options], c.Command]] = {
    "tap": _tap,
    "type": _type,
    "swipe": _swipe,
    "drag": _drag,
    "touch": _touch,
    "gesture": lambda o: c.Gesture(o.choice("<preset>", c.Preset), o.number("--duration")),
    "button": lambda o: c.Button(o.choice("<button>", c.ButtonName), o.number("--duration")),
    "key": _key,
    "key-sequence": lambda o: c.Keys(
        tuple(map(Chord, _codes(o.need("--keycodes")))), gap=o.number("--delay", 5)
    ),
    "key-combo": _key_combo,
    "scroll": _scroll,
    "set-value": lambda o: c.SetValue(
        o.element(by_value=False), o.need("--value"), o.text("--attribute")
    ),
    "alert": _alert,
    "wait": lambda o: _wait(o, 10),
    "assert": lambda o: _wait(o, 0),
    "sleep": _sleep,
}


def _parse(number: int, words: list[str]) -> Step:
    verb, *rest = words
    if verb not in _VERBS:
        known = f"Steps begin with: {', '.join(_VERBS)}."
        raise invalid(f"Its first word is unknown.{suggestion(verb, _VERBS)} {known}")
    options = _Options(rest)
    try:
        wait = options.number("--wait-timeout", 600)
        before, after = options.number("--pre-delay") or 0, options.number("--post-delay") or 0
        command = _VERBS[verb](options)
        options.finish()
    except Failure as failure:
        raise invalid(f"{failure}{options.hint()}") from failure
    return Step(number, verb, command, wait, before, after)
