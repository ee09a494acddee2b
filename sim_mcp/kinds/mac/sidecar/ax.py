"""Accessibility elements, with PyObjC's return codes and boxed values kept inside."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

import ApplicationServices
import CoreFoundation

from sim_mcp.base.errors import Code
from sim_mcp.kinds.mac.sidecar import calls, system
from sim_mcp.kinds.mac.sidecar.calls import Refusal

TIMEOUT_SECONDS = 2
MAX_DEPTH = 200

INVALID_ELEMENT, CANNOT_COMPLETE, API_DISABLED = -25202, -25204, -25211
_POINT, _SIZE, _RECT, _RANGE = 1, 2, 3, 4


class Point(NamedTuple):
    x: float
    y: float


class Size(NamedTuple):
    width: float
    height: float


class Span(NamedTuple):
    location: int
    length: int


class Frame(NamedTuple):
    x: float
    y: float
    width: float
    height: float

    def holds(self, point: Point) -> bool:
        return 0 <= point.x - self.x < self.width and 0 <= point.y - self.y < self.height

    def within(self, window: "Frame") -> "Frame":
        return self._replace(x=self.x - window.x, y=self.y - window.y)

    def clipped(self, to: "Frame") -> "Frame":
        x, y = max(self.x, to.x), max(self.y, to.y)
        right = min(self.x + self.width, to.x + to.width)
        bottom = min(self.y + self.height, to.y + to.height)
        return Frame(x, y, max(right - x, 0), max(bottom - y, 0))


def limit_waiting() -> None:
    # Set on any other element, the limit would cover that one alone.
    ApplicationServices.AXUIElementSetMessagingTimeout(whole_mac().raw, TIMEOUT_SECONDS)


def whole_mac() -> "Element":
    return Element(ApplicationServices.AXUIElementCreateSystemWide())


def application(pid: int) -> "Element":
    return Element(ApplicationServices.AXUIElementCreateApplication(pid))


def gone() -> Refusal:
    return Refusal(Code.STALE_REF, "The element has gone. Look again with ui_describe.")


class Element:
    """An Accessibility element. Raises `Refusal` if it has gone, or its app does not answer."""

    def __init__(self, raw: Any) -> None:
        self.raw = raw

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Element) and bool(CoreFoundation.CFEqual(self.raw, other.raw))

    def __hash__(self) -> int:
        return int(CoreFoundation.CFHash(self.raw))

    @property
    def pid(self) -> int | None:
        error, pid = ApplicationServices.AXUIElementGetPid(self.raw, None)
        return None if error else int(pid)

    def get(self, name: str) -> Any:
        return _ask(lambda: ApplicationServices.AXUIElementCopyAttributeValue(self.raw, name, None))

    def get_all(self, names: Sequence[str]) -> dict[str, Any]:
        """Read those of the attributes that it has, in one message."""
        values = _ask(
            lambda: ApplicationServices.AXUIElementCopyMultipleAttributeValues(
                self.raw, list(names), 0, None
            )
        )
        pairs = zip(names, values or map(self.get, names), strict=False)
        return {name: value for name, value in pairs if value is not None}

    def get_for(self, name: str, parameter: Any) -> Any:
        return _ask(
            lambda: ApplicationServices.AXUIElementCopyParameterizedAttributeValue(
                self.raw, name, _boxed(parameter), None
            )
        )

    def related(self, name: str) -> "Element | None":
        found = self.get(name)
        return found if isinstance(found, Element) else None

    def several(self, name: str = "AXChildren") -> list["Element"]:
        return elements_in(self.get(name))

    def lineage(self) -> Iterator["Element"]:
        """The element, then its ancestors."""

        def climb(element: Element | None) -> Iterator[Element]:
            while element:
                yield element
                element = element.related("AXParent")

        return islice(climb(self), MAX_DEPTH)

    def frame(self) -> Frame | None:
        return frame_in(self.get_all(("AXPosition", "AXSize")))

    def at(self, point: Point) -> "Element | None":
        found = _ask(
            lambda: ApplicationServices.AXUIElementCopyElementAtPosition(
                self.raw, point.x, point.y, None
            )
        )
        return found if isinstance(found, Element) else None

    def attributes(self) -> list[str]:
        return _ask(lambda: ApplicationServices.AXUIElementCopyAttributeNames(self.raw, None)) or []

    def parameterized(self) -> list[str]:
        names = _ask(
            lambda: ApplicationServices.AXUIElementCopyParameterizedAttributeNames(self.raw, None)
        )
        return names or []

    def actions(self) -> list[str]:
        return _ask(lambda: ApplicationServices.AXUIElementCopyActionNames(self.raw, None)) or []

    def can_set(self, name: str) -> bool:
        return bool(
            _ask(lambda: ApplicationServices.AXUIElementIsAttributeSettable(self.raw, name, None))
        )

    def set(self, name: str, value: Any) -> int:
        """Set an attribute, and return the error code."""
        return int(ApplicationServices.AXUIElementSetAttributeValue(self.raw, name, _boxed(value)))

    def do(self, action: str) -> int:
        """Perform an action, and return the error code."""
        return int(ApplicationServices.AXUIElementPerformAction(self.raw, action))


def send(what: str, act: Callable[[], int]) -> None:
    """Send an action or a value as the request's input, once."""
    calls.pause()
    error = act()
    if error == API_DISABLED:
        raise system.no_permission(system.ACCESSIBILITY)
    # An action can fail although it worked: it opened a menu and so never returned, or it closed
    # the window that was to answer.
    calls.current.get().sent = True
    if error not in (0, CANNOT_COMPLETE):
        message = f"The app answered {what} with Accessibility error {error}."
        raise Refusal("ax_failed", f"{message} Look at the screen before repeating it.")


def elements_in(value: Any) -> list[Element]:
    return [each for each in value if isinstance(each, Element)] if isinstance(value, list) else []


def frame_in(values: dict[str, Any]) -> Frame | None:
    position, size = values.get("AXPosition"), values.get("AXSize")
    return (
        Frame(*position, *size) if isinstance(position, Point) and isinstance(size, Size) else None
    )


def _ask(message: Callable[[], tuple[int, Any]]) -> Any:
    calls.pause()
    began = time.monotonic()
    error, value = message()
    if error == API_DISABLED:
        raise system.no_permission(system.ACCESSIBILITY)
    if error == INVALID_ELEMENT:
        raise gone()
    if error == CANNOT_COMPLETE and time.monotonic() - began > TIMEOUT_SECONDS / 2:
        raise Refusal(
            Code.TIMEOUT,
            f"The app did not answer in {TIMEOUT_SECONDS} s. It may be busy, hung or paused in a "
            "debugger. Try again, or use ui_screenshot.",
        )
    if error == CANNOT_COMPLETE:
        raise Refusal(Code.SCREEN_NOT_READY, "The app takes no requests yet. Try again shortly.")
    return None if error else _plain(value)


def _plain(value: Any) -> Any:
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, str):
        return str(value)
    if isinstance(value, int):
        return int(value)
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, Sequence):
        return [_plain(each) for each in value]
    kind = CoreFoundation.CFGetTypeID(value)
    if kind == ApplicationServices.AXUIElementGetTypeID():
        return Element(value)
    if kind == ApplicationServices.AXValueGetTypeID():
        return _unboxed(value)
    return str(value)


def _unboxed(box: Any) -> Point | Size | Frame | Span | None:
    kind = ApplicationServices.AXValueGetType(box)
    # A batch has a boxed error in the place of each attribute that is missing.
    if kind not in (_POINT, _SIZE, _RECT, _RANGE):
        return None
    ok, value = ApplicationServices.AXValueGetValue(box, kind, None)
    if not ok:
        return None
    first, second = value
    numbers = (*first, *second) if kind == _RECT else (first, second)
    shape: Any = {_POINT: Point, _SIZE: Size, _RECT: Frame, _RANGE: Span}[kind]
    return shape(*numbers) if all(map(math.isfinite, numbers)) else None


def _boxed(value: Any) -> Any:
    kinds: dict[type, int] = {Point: _POINT, Size: _SIZE, Span: _RANGE}
    kind = kinds.get(type(value))
    return ApplicationServices.AXValueCreate(kind, tuple(value)) if kind else value
