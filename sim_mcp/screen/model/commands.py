"""What can be done to a screen. A tool call and a batch step both become one of these."""

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from sim_mcp.screen.model.geometry import Point, Rect
from sim_mcp.screen.model.keys import Chord
from sim_mcp.screen.model.selectors import Selector, invalid

Spot = Selector | Point
Direction = Literal["down", "up", "left", "right"]
Phase = Literal["down", "up", "hold", "drag"]
TypingMethod = Literal["keys", "paste"]
Verdict = Literal["accept", "dismiss"]
ButtonName = Literal["home", "lock", "side-button", "siri", "apple-pay", "volume-up", "volume-down"]
Preset = Literal[
    "scroll-up",
    "scroll-down",
    "scroll-left",
    "scroll-right",
    "swipe-from-left-edge",
    "swipe-from-right-edge",
    "swipe-from-top-edge",
    "swipe-from-bottom-edge",
    "pinch-in",
    "pinch-out",
    "shake",
]


class Tap(Struct, frozen=True):
    spot: Spot
    count: int = 1
    hold: float = 0
    action: str | None = None
    """One of the element's own, such as showing its menu."""

    def __post_init__(self) -> None:
        if self.count > 1 and self.hold:
            raise invalid("A tap is double (`count`) or long (`duration`), not both.")


class Type(Struct, frozen=True):
    text: str
    field: Spot | None = None
    clear: bool = False
    method: TypingMethod | None = None

    def __post_init__(self) -> None:
        if not (self.text or self.clear):
            raise invalid("`text` is empty. To empty a field, pass `clear`.")
        if "\0" in self.text:
            raise invalid("`text` holds a NUL character, which no field takes. Remove it.")


class SetValue(Struct, frozen=True):
    selector: Selector
    value: str
    attribute: str | None = None


class Swipe(Struct, frozen=True):
    start: Point
    end: Point
    seconds: float | None = None

    def __post_init__(self) -> None:
        if self.start == self.end:
            raise invalid("A swipe's start and end must differ. For a long press, use ui_tap.")


class Gesture(Struct, frozen=True):
    preset: Preset
    seconds: float | None = None

    def path(self, bounds: Rect) -> tuple[Point, Point]:
        """The ends of a swipe, whose preset names the way that the finger goes."""
        (x, y), right, bottom = bounds.centre, bounds.right, bounds.bottom
        reach = min(100, bounds.width / 4, bounds.height / 4)
        start, end = {
            "scroll-up": ((x, y + reach), (x, y - reach)),
            "scroll-down": ((x, y - reach), (x, y + reach)),
            "scroll-left": ((x + reach, y), (x - reach, y)),
            "scroll-right": ((x - reach, y), (x + reach, y)),
            "swipe-from-left-edge": ((4, y), (right - 20, y)),
            "swipe-from-right-edge": ((right - 4, y), (20, y)),
            "swipe-from-top-edge": ((x, 4), (x, bottom - 20)),
            "swipe-from-bottom-edge": ((x, bottom - 4), (x, 20)),
        }[self.preset]
        return Point(*start), Point(*end)


class Scroll(Struct, frozen=True):
    direction: Direction = "down"
    """Where the content to be shown lies."""
    until: Selector | None = None
    within: Selector | None = None
    distance: float | None = None


class Touch(Struct, frozen=True):
    phase: Phase
    spot: Spot | None = None
    to: Spot | None = None
    hold: float | None = None
    seconds: float | None = None

    def __post_init__(self) -> None:
        if self.spot is None and self.phase != "up":
            raise invalid("Say where to touch: pass ref, id, label, selector, or x with y.")
        if (self.to is None) == (self.phase == "drag"):
            raise invalid("A drag, and only a drag, takes `to`, or to_x with to_y.")


class Keys(Struct, frozen=True):
    chords: tuple[Chord, ...]
    hold: float | None = None
    gap: float | None = None


class Button(Struct, frozen=True):
    name: ButtonName
    hold: float | None = None


class AnswerAlert(Struct, frozen=True):
    button: str | None = None
    verdict: Verdict | None = None

    def __post_init__(self) -> None:
        if (self.button is None) == (self.verdict is None):
            raise invalid("Answer an alert with either a `button` or an `action`.")


class Wait(Struct, frozen=True):
    """A wait for an element. With no time to wait, it is an assertion."""

    selector: Selector
    absent: bool = False
    enabled: bool | None = None
    timeout: float = 0


class Sleep(Struct, frozen=True):
    seconds: float


Input = Tap | Type | SetValue | Swipe | Gesture | Scroll | Touch | Keys | Button | AnswerAlert
Command = Input | Wait | Sleep


def make_spot(selector: Selector | None, x: float | None, y: float | None) -> Spot | None:
    if (x is None) != (y is None):
        raise invalid("Pass x and y together.")
    if x is None or y is None:
        return selector
    if selector:
        raise invalid("Pass either an element or x and y, not both.")
    return Point(x, y)


def required(spot: Spot | None) -> Spot:
    if spot is None:
        raise invalid(
            "Name an element by ref, id, label, contains, value or selector, or a point by x and y."
        )
    return spot


def for_log(spot: Spot) -> str:
    """A spot as the log has it: without a value to match, which may be a password."""
    if isinstance(spot, Selector) and spot.names_a_value:
        return str(replace(spot, value="…", predicate=spot.predicate and "…"))
    return str(spot)


def declared_seconds(command: Command) -> float:
    """How much time the caller has asked for, on top of what any call may take."""
    times = [getattr(command, name, None) or 0 for name in ("hold", "seconds", "timeout", "gap")]
    repeats = len(command.chords) if isinstance(command, Keys) else 1
    return float(sum(times)) * repeats
