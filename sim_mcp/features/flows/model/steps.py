"""A loaded flow: its header, its steps, their selectors and their conditions.

These Structs are also the grammar. A field's key in a file is its name in camel case, unless it
says otherwise, and its type says what the key takes. Any `str` may hold `${...}`, which is filled
in as the step starts; so a number that Maestro lets a variable give is text too. Times are in
milliseconds. A `Path` is absolute, and was a file when the flow was loaded.
"""

from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field

from sim_mcp.features.flows.model import values

# Text that the loader checks with the same function as the runner, unless it holds `${...}`.
Number = Annotated[str, values.number]
WholeNumber = Annotated[str, values.whole_number]
Point = Annotated[str, values.point]
Key = Annotated[str, values.key]
Orientation = Annotated[str, values.orientation]

Count = Annotated[int, Meta(ge=0)]
Percentage = Annotated[int, Meta(ge=0, le=100)]
Direction = Literal["up", "down", "left", "right"]
Trait = Literal["text", "square", "long-text"]
Variables = dict[str, str]


class Place(Struct, frozen=True):
    """A line of a file, counted from 1."""

    file: Path
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


class _Part(Struct, frozen=True, kw_only=True, rename="camel"):
    pass


class Selector(_Part, frozen=True, kw_only=True):
    """What an element must be like. `text` and `id` are Java's regular expressions."""

    text: str | None = None
    id: str | None = None
    index: WholeNumber | None = None
    enabled: bool | None = None
    selected: bool | None = None
    checked: bool | None = None
    focused: bool | None = None
    width: Count | None = None
    height: Count | None = None
    tolerance: Count | None = None
    traits: tuple[Trait, ...] = ()
    below: "Selector | None" = None
    above: "Selector | None" = None
    left_of: "Selector | None" = None
    right_of: "Selector | None" = None
    child_of: "Selector | None" = None
    contains_child: "Selector | None" = None
    contains_descendants: "tuple[Selector, ...]" = ()


class Condition(_Part, frozen=True, kw_only=True):
    """What `when` and `while` ask. All that is given must hold, in this order."""

    platform: Literal["ios", "android", "web"] | None = None
    true: str | None = None
    visible: Selector | None = None
    not_visible: Selector | None = None


class Step(_Part, frozen=True, kw_only=True):
    """One command of a flow."""

    at: Place
    word: str
    """The command's name, such as `tapOn`."""
    source: str
    """The command as it is written, on one short line, with no variable filled in."""
    label: str | None = None
    optional: bool = False


class Flow(Struct, frozen=True, kw_only=True):
    """One file: a flow or a sub-flow."""

    file: Path
    name: str
    """The header's, or else the file's without its extension."""
    app_id: str
    steps: tuple[Step, ...]
    tags: tuple[str, ...] = ()
    env: Variables = {}
    properties: Variables = {}
    on_flow_start: tuple[Step, ...] = ()
    on_flow_complete: tuple[Step, ...] = ()
    mocks: tuple[dict[str, Any], ...] | None = None
    """The proxy's rules, from the header's `simMcp`, which Maestro ignores. None changes none."""
    settings: dict[str, Any] = {}
    """Arguments of `sim_configure` that no command gives, also from `simMcp`."""
    reads: frozenset[Path] = frozenset()
    """This file, and the sub-flows, scripts, media and mocked bodies that it needs."""


# Touches


class Tap(Step, frozen=True, kw_only=True):
    """`tapOn`, `doubleTapOn` (with `repeat` 2) or `longPressOn`. It has an element or a point."""

    element: Selector | None = None
    point: Point | None = None
    """Within the element if there is one, or else on the screen."""
    is_long: bool = False
    repeat: Annotated[int, Meta(ge=0, le=1000)] = 1
    delay: Count = 100
    retry_tap_if_no_change: bool = False
    wait_until_visible: bool = False
    wait_to_settle_timeout_ms: Count | None = None


class Swipe(Step, frozen=True, kw_only=True):
    """A swipe with either a `direction`, which is the finger's, or a `start` and an `end`."""

    direction: Direction | None = None
    element: Selector | None = field(default=None, name="from")
    point: Point | None = None
    """Where in the element it starts."""
    start: Point | None = None
    end: Point | None = None
    duration: Count = 400
    wait_to_settle_timeout_ms: Count | None = None


class Scroll(Step, frozen=True, kw_only=True):
    pass


class ScrollUntilVisible(Step, frozen=True, kw_only=True):
    element: Selector
    direction: Direction = "down"
    timeout: WholeNumber = "20000"
    speed: WholeNumber = "40"
    visibility_percentage: Percentage = 100
    center_element: bool = False
    wait_to_settle_timeout_ms: Count | None = None


# Keys and text


class InputText(Step, frozen=True, kw_only=True):
    text: str


class InputRandom(Step, frozen=True, kw_only=True):
    """Any of the `inputRandom...` commands. `samples.sample` makes its text."""

    kind: str
    length: Annotated[int, Meta(ge=0, le=10_000)] = 8


class EraseText(Step, frozen=True, kw_only=True):
    characters_to_erase: Count | None = None
    """None clears the field."""


class PressKey(Step, frozen=True, kw_only=True):
    key: Key


class HideKeyboard(Step, frozen=True, kw_only=True):
    pass


class CopyTextFrom(Step, frozen=True, kw_only=True):
    element: Selector


class SetClipboard(Step, frozen=True, kw_only=True):
    text: str


class PasteText(Step, frozen=True, kw_only=True):
    pass


# Assertions and waits


class Expect(Step, frozen=True, kw_only=True):
    """`assertVisible`, `assertNotVisible` or `extendedWaitUntil`. It has a selector or both."""

    visible: Selector | None = None
    not_visible: Selector | None = None
    timeout: WholeNumber | None = None


class AssertTrue(Step, frozen=True, kw_only=True):
    condition: str


class WaitForAnimationToEnd(Step, frozen=True, kw_only=True):
    timeout: WholeNumber = "15000"


class AssertScreenshot(Step, frozen=True, kw_only=True):
    path: str
    threshold_percentage: Number = "95"
    crop_on: Selector | None = None


class AssertAppearance(Step, frozen=True, kw_only=True):
    """`assertDarkMode` or `assertLightMode`."""

    is_dark: bool


# Apps. Where a command names no app, the loader gives it that of its own file's header.


class LaunchApp(Step, frozen=True, kw_only=True):
    app_id: str
    clear_keychain: bool = False
    clear_state: bool = False
    permissions: Variables | None = None
    """None is Maestro's default, which is `all: allow`."""
    stop_app: bool = True
    arguments: dict[str, str | bool] = {}
    environment: Variables = {}
    """The app's. Maestro has no key for it, so it comes from the header's `simMcp`."""


class StopApp(Step, frozen=True, kw_only=True):
    """`stopApp` or `killApp`."""

    app_id: str


class ClearState(Step, frozen=True, kw_only=True):
    app_id: str


class SetPermissions(Step, frozen=True, kw_only=True):
    app_id: str
    permissions: Variables


class OpenLink(Step, frozen=True, kw_only=True):
    link: str
    auto_verify: bool = False
    browser: bool = False


# The device


class ClearKeychain(Step, frozen=True, kw_only=True):
    pass


class SetLocation(Step, frozen=True, kw_only=True):
    latitude: Number
    longitude: Number


class Travel(Step, frozen=True, kw_only=True):
    points: tuple[Annotated[str, values.coordinates], ...]
    speed: Number | None = None
    """In metres a second."""


class SetOrientation(Step, frozen=True, kw_only=True):
    orientation: Orientation


class SetDarkMode(Step, frozen=True, kw_only=True):
    """`setDarkMode`, or `toggleDarkMode`, which has no value."""

    value: Literal["enabled", "disabled"] | None = None


class AddMedia(Step, frozen=True, kw_only=True):
    files: tuple[Path, ...]


class AndroidOnly(Step, frozen=True, kw_only=True):
    """`back` or a change of airplane mode. On iOS they succeed and do nothing, as in Maestro."""

    value: Literal["enabled", "disabled"] | None = None


class TakeScreenshot(Step, frozen=True, kw_only=True):
    path: str
    crop_on: Selector | None = None


class StartRecording(Step, frozen=True, kw_only=True):
    path: str


class StopRecording(Step, frozen=True, kw_only=True):
    pass


# Scripts and control


class EvalScript(Step, frozen=True, kw_only=True):
    script: str
    """Text whose `${...}` are evaluated for their effects."""


class RunScript(Step, frozen=True, kw_only=True):
    file: Path
    code: str
    env: Variables = {}
    when: Condition | None = None


class RunFlow(Step, frozen=True, kw_only=True):
    """A sub-flow, or else commands written in place."""

    flow: Flow | None = field(default=None, name="file")
    steps: tuple[Step, ...] = field(default=(), name="commands")
    env: Variables = {}
    when: Condition | None = None


class Retry(Step, frozen=True, kw_only=True):
    """A sub-flow, or else commands written in place, to run again if it fails."""

    flow: Flow | None = field(default=None, name="file")
    steps: tuple[Step, ...] = field(default=(), name="commands")
    env: Variables = {}
    max_retries: WholeNumber = "1"


class Repeat(Step, frozen=True, kw_only=True):
    """Commands to repeat. The loader refuses one with neither `times` nor a condition."""

    steps: tuple[Step, ...] = field(name="commands")
    times: WholeNumber | None = None
    condition: Condition | None = field(default=None, name="while")


class Plan(Struct, frozen=True, kw_only=True):
    """The flows that some paths select."""

    sequence: tuple[Flow, ...] = ()
    """Those to run first, one after another."""
    others: tuple[Flow, ...] = ()
    continue_on_failure: bool = True
    """If not, a failure abandons the rest of the sequence."""
    output_folder: Path | None = None
    warnings: tuple[str, ...] = ()

    @property
    def flows(self) -> tuple[Flow, ...]:
        return self.sequence + self.others
