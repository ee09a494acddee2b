"""What a screen driver gives: a tree, a picture and a few primitives.

Refs, selectors, waiting, scrolling into view, diffs and batches are written once, above this. A
driver lists its `abilities` and overrides their methods; the rest answer `unsupported`.

An input returns once it is sent. It is sent at most once, and a `Failure` from it says
`outcome="refused"` only if nothing reached the app.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from enum import Enum
from typing import Any, ClassVar

from sim_mcp.base.errors import Failure
from sim_mcp.screen.model.commands import TypingMethod
from sim_mcp.screen.model.element import Element, Tree
from sim_mcp.screen.model.geometry import Point, Rect
from sim_mcp.screen.model.keys import Chord


class Ability(Enum):
    """What a driver may be able to do: its name in a refusal, and the tools that need it."""

    TOUCH = "touches at points", "ui_swipe", "ui_scroll", "ui_gesture", "ui_touch"
    DOUBLE_TAP = ("double taps",)
    FINGER = ("a finger that stays down",)
    PINCH = ("pinches",)
    SHAKE = ("shaking",)
    PRESS = ("an element's own actions",)
    TYPE = ("typing at the focus",)
    KEYS = "single keys", "ui_key"
    BUTTONS = "hardware buttons", "ui_button"
    CLIPBOARD = "a clipboard", "clipboard"
    HIT_TEST = ("hit tests",)
    ATTRIBUTES = ("named attributes",)
    PREDICATES = ("predicates",)

    def __init__(self, noun: str, *tools: str) -> None:
        self.noun = noun
        self.tools = tools


_INSTEAD = {
    Ability.TOUCH: ("ui_tap on an element", "ui_set_value"),
    Ability.DOUBLE_TAP: ("a plain ui_tap",),
    Ability.FINGER: ('ui_touch with action "hold" or "drag"', "ui_tap"),
    Ability.PINCH: ("the app's own zoom controls",),
    Ability.SHAKE: ("the app's own menu",),
    Ability.PRESS: ("ui_tap without `action`",),
    Ability.TYPE: ("ui_type on a named field", "ui_set_value"),
    Ability.KEYS: ("ui_type, where a line feed is Return", "ui_tap on a button"),
    Ability.BUTTONS: ("ui_key", "ui_tap"),
    Ability.CLIPBOARD: ("ui_type to enter text", "ui_inspect to read it"),
    Ability.HIT_TEST: ("ui_describe",),
    Ability.ATTRIBUTES: ("the call without `attribute`",),
    Ability.PREDICATES: ("a ref, id, label or value to name the element",),
}


class ScreenDriver(ABC):
    """One call's way to a screen. Whatever must last longer is kept by its maker."""

    subject: ClassVar[str]
    """What it drives, to begin a sentence: "A simulator"."""
    abilities: frozenset[Ability] = frozenset()
    settable: frozenset[str] = frozenset()
    """The roles that `set_value` takes."""
    buttons: ClassVar[Collection[str]] = ()
    """The names that `press_button` takes."""
    instead: ClassVar[Mapping[Ability, str]] = {}
    """A way around a lack that only this driver has, to follow "Use"."""
    emptied_between_holders: ClassVar[frozenset[str]] = frozenset()
    """The roles of the fields from which one session's text is taken before another reads it."""
    untypable: ClassVar[re.Pattern[str] | None] = None
    """Runs of text that `type_text` cannot enter. They are pasted."""
    pastes_by_itself = False
    """If so, `type_text` chooses between keys and a paste, and `type_by` is told which."""
    reads_are_cheap = False
    """If so, each touch of an element is checked by a hit test where there is one, and the screen
    is read after an action until two readings agree."""
    pictures_are_cheap = False
    """If so, the record keeps a `small_picture` of each action."""
    settle_seconds = 0.0
    """How far apart those two readings begin."""
    tells_the_focus = False
    """If so, typing waits until the field that was tapped has it."""
    lifts_when_cut_off = True
    """Whether a gesture whose sender dies ends with the finger lifted."""
    has_given_way = False
    """It has found that it cannot serve, and its kind now has another driver."""
    usual_scale = 1
    """Pixels to a point, for a picture of a screen whose tree cannot be read."""
    may_be_upside_down = False
    """Whether a capture can arrive that way."""

    def can(self, ability: Ability) -> bool:
        return ability in self.abilities

    def require(self, ability: Ability) -> None:
        if not self.can(ability):
            raise self.lacks(ability)

    def lacks(self, ability: Ability) -> Failure:
        own = [self.instead[ability]] if ability in self.instead else []
        return self.unsupported(ability.noun, self.advise(*_INSTEAD[ability], *own))

    def advise(self, *ways: str) -> str:
        """A sentence that offers these, except any that begins with a tool that would not work."""
        useless = {tool for ability in Ability if not self.can(ability) for tool in ability.tools}
        return f"Use {', or '.join(way for way in ways if way.split()[0] not in useless)}."

    def unsupported(self, what: str, advice: str) -> Failure:
        message = f"{self.subject} does not support {what}. {advice}"
        return Failure("unsupported", message, outcome="refused")

    @abstractmethod
    async def read(self) -> Tree:
        """The front app, or the window in use. Raising `screen_not_ready` asks for a retry.

        If nothing has changed since its last read, it may return that same object.
        """

    @abstractmethod
    async def capture(self) -> bytes:
        """A PNG of what the tree's root covers, at any scale."""

    async def small_picture(self, bounds: Rect | None) -> bytes | None:
        """An upright JPEG about as large as the screen is in points, if one can be had."""
        return None

    async def landscape_turns(self) -> int | None:
        """The quarter turns, clockwise, that a wide screen's capture needs if it arrives tall."""
        return None

    async def recover(self) -> bool:
        """Do something about a screen that stays unreadable. Returns whether to read again."""
        return False

    async def tap(self, point: Point, count: int = 1, hold: float = 0) -> None:
        raise self.lacks(Ability.TOUCH)

    async def swipe(self, start: Point, end: Point, seconds: float) -> None:
        """Lift while still moving, so that content may fly on."""
        raise self.lacks(Ability.TOUCH)

    async def drag(self, start: Point, end: Point, seconds: float, hold: float = 0) -> None:
        """Wait `hold` seconds before moving, and come to rest before lifting."""
        raise self.lacks(Ability.TOUCH)

    async def scroll(self, start: Point, end: Point) -> None:
        """Move the content at `start` to `end`. A driver with a wheel overrides this."""
        await self.drag(start, end, 0.3)

    async def finger(self, point: Point, *, down: bool) -> None:
        """A finger that is down already moves."""
        raise self.lacks(Ability.FINGER)

    async def pinch(self, centre: Point, radius: float, scale: float, seconds: float) -> None:
        """Move two fingers, side by side, from `radius` off the centre to `scale` times that."""
        raise self.lacks(Ability.PINCH)

    async def shake(self) -> None:
        raise self.lacks(Ability.SHAKE)

    async def press(self, element: Element, action: str | None = None) -> None:
        """Activate an element wherever it lies. With this, plain taps on elements use no point."""
        raise self.lacks(Ability.PRESS)

    async def set_value(self, element: Element, value: str) -> None:
        """Replace a field's text, or set a slider to a number from 0 to 100."""
        raise self.unsupported(f"setting a {element.role}", self.advise("ui_tap", "ui_touch"))

    async def type_text(self, text: str) -> None:
        """Type text, in which a line feed is the Return key."""
        raise self.lacks(Ability.TYPE)

    async def type_by(self, method: TypingMethod, text: str) -> None:
        raise self.lacks(Ability.TYPE)

    async def press_keys(
        self, chords: Sequence[Chord], hold: float | None = None, gap: float | None = None
    ) -> None:
        raise self.lacks(Ability.KEYS)

    async def press_button(self, name: str, hold: float | None = None) -> None:
        raise self.lacks(Ability.BUTTONS)

    async def read_clipboard(self) -> str:
        raise self.lacks(Ability.CLIPBOARD)

    async def is_synced(self, text: str) -> bool:
        """Whether this text of the device's clipboard is on the Mac's too."""
        return False

    async def write_clipboard(self, text: str) -> None:
        """Set the clipboard, and raise unless it then holds the text."""
        raise self.lacks(Ability.CLIPBOARD)

    async def hit_test(self, point: Point) -> Element | None:
        """What a touch there would really reach, which the tree may leave out. None if unknown."""
        raise self.lacks(Ability.HIT_TEST)

    async def query(self, predicate: str) -> list[Rect]:
        """The frames of the elements that match."""
        raise self.lacks(Ability.PREDICATES)

    async def details(self, element: Element) -> dict[str, Any]:
        """What else the driver knows of it, such as its actions, for ui_inspect."""
        return {}

    async def read_attribute(self, element: Element, name: str, parameter: str | None) -> Any:
        raise self.lacks(Ability.ATTRIBUTES)

    async def write_attribute(self, element: Element, name: str, value: str) -> None:
        raise self.lacks(Ability.ATTRIBUTES)
