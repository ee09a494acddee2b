"""What a driver hands over."""

from collections.abc import Hashable, Sequence
from typing import Any

from msgspec import Struct

from sim_mcp.screen.model.geometry import Rect
from sim_mcp.screen.model.roles import CONTROLS


class Element(Struct, eq=False):
    """A driver makes new ones for each read, and fills in the fields down to `children`."""

    role: str
    """From `roles.normalise`."""
    label: str = ""
    value: str = ""
    """A toggle's is 0 or 1, and a slider's a percentage such as 50%. Where text is added to a
    field by setting its value, that must never be its placeholder."""
    id: str = ""
    frame: Rect | None = None
    enabled: bool = True
    native_role: str = ""
    placeholder: str = ""
    focused: bool = False
    selected: bool = False
    hidden: bool = False
    """The driver knows that it cannot be seen, wherever its frame lies."""
    decorative: bool = False
    """The driver knows that listing it would add nothing, as with a row's chevron."""
    hot: Rect | None = None
    """The part that reacts to a touch, if the driver knows that not all of it does."""
    identity: Hashable = None
    """Only if the driver has something that is this element's alone, from read to read."""
    handle: Any = None
    """Whatever the driver needs to act on it."""
    children: Sequence["Element"] = ()

    ref: str = ""
    """Empty for an element that is not listed."""
    index: int = 0
    """Its place in `Screen.nodes`, where its descendants follow it up to `end`."""
    end: int = 0
    parent: int = -1
    depth: int = 0
    """How many listed elements it lies within."""
    scroller: int = -1
    """The index of the nearest ancestor that scrolls."""
    slot: Hashable = None
    """Tells it from reading to reading while its figures change. See `motion`."""
    restless: bool = False
    still: bool = False

    @property
    def is_copy_command(self) -> bool:
        """Whether it is a command whose name begins with Copy or Cut."""
        is_command = self.role in ("button", "menuitem", "cell") and not self.hidden
        return is_command and self.label.casefold().partition(" ")[0] in ("copy", "cut")

    @property
    def is_control(self) -> bool:
        return self.role in CONTROLS

    @property
    def shown_value(self) -> str:
        return self.value or self.placeholder

    def mask(self) -> None:
        if self.role == "securefield":
            self.value = "•" * min(len(self.value), 64)

    def holds(self, other: "Element") -> bool:
        """Whether `other`, of the same screen, is this element or lies within it."""
        return self.index <= other.index < self.end


class Tree(Struct, frozen=True):
    root: Element
    """The app or the window. Its frame is that of the screenshot."""
    raw: bytes = b""
    """The driver's own JSON, with no password in it."""
    context: str = ""
    """Tells one app or window from another. The default is the root's label."""
    simulator_pid: int | None = None
    """On a simulator, the process that shows it."""
    notice: str = ""
    """What the screen shows and the tree lacks, and what to do about that."""
