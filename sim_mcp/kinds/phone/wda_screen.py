"""A phone's screen, by way of WebDriverAgent."""

import base64
import binascii
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from sim_mcp.base.errors import Code, Failure
from sim_mcp.kinds.phone import model as phones
from sim_mcp.kinds.phone import pasteboard
from sim_mcp.kinds.phone.model import NO_ALERT
from sim_mcp.kinds.phone.wda import SCREENSHOT, Call, Send, decode
from sim_mcp.kinds.phone.wda_tree import UNUSED, Node, parse_tree
from sim_mcp.screen.driver import Ability, ScreenDriver
from sim_mcp.screen.model.element import Element, Tree
from sim_mcp.screen.model.geometry import Point, Rect
from sim_mcp.screen.model.roles import FIELDS
from sim_mcp.screen.typed_text import NOT_DATA

T = TypeVar("T")

MOST_MATCHES = 30
"""The frame of each costs a request."""

_TAP_SECONDS = 0.05
_GAP_SECONDS = 0.08
_REST_SECONDS = 0.2
_BUTTONS = {"home": "home", "volume-up": "volumeUp", "volume-down": "volumeDown"}
_INPUTS = frozenset({Ability.TOUCH, Ability.DOUBLE_TAP, Ability.TYPE, Ability.BUTTONS})


class WdaScreen(ScreenDriver):
    subject = "A phone"
    abilities = _INPUTS | {Ability.PREDICATES}
    settable = FIELDS | {"slider", "picker"}
    buttons = tuple(_BUTTONS)
    emptied_between_holders = NOT_DATA

    def __init__(
        self,
        send: Send,
        will_copy: Callable[[], Awaitable[None]],
        *,
        writable: bool,
        usual_scale: int,
    ) -> None:
        self._send = send
        self._will_copy = will_copy
        self._root = Element("app")
        self._writable = writable
        self.usual_scale = usual_scale
        self._source = b""
        self._has_acted = False
        self._may_hide_an_alert = False

    def require(self, ability: Ability) -> None:
        super().require(ability)
        if ability in _INPUTS and not self._writable:
            raise phones.read_only()

    async def read(self) -> Tree:
        """Read the app's tree, and ask apart for a system alert, which it can leave out.

        That is put off when an input has plainly reached the app, until the next touch.
        """
        source = await self._send(Call(f"/source?format=json&excluded_attributes={UNUSED}"))
        tree = parse_tree(source)
        self._root = tree.root
        has_answered = self._has_acted and source != self._source
        self._source, self._has_acted, self._may_hide_an_alert = source, False, False
        if tree.root.label.strip() in ("", "SpringBoard"):
            has_come_home = has_answered and _shows(tree.root, _is_app_icon)
            if not has_come_home and decode(await self._send(Call("/wda/locked")), bool):
                raise phones.locked()
        elif has_answered:
            self._may_hide_an_alert = not _shows(tree.root, _is_alert)
        elif not _shows(tree.root, _is_alert) and (alert := await self._system_alert()):
            tree.root.children = [*tree.root.children, alert]
        return tree

    async def _system_alert(self) -> Element | None:
        try:
            text = decode(await self._send(Call("/alert/text")), str)
            labels = decode(await self._send(Call("/wda/alert/buttons")), list[str])
        except Failure as failure:
            if failure.code != NO_ALERT:
                raise
            return None
        title, _, message = text.partition("\n")
        buttons = [Element("button", label) for label in labels]
        return Element("alert", title, children=[Element("text", message), *buttons])

    async def capture(self) -> bytes:
        try:
            return base64.b64decode(decode(await self._send(SCREENSHOT), str))
        except binascii.Error as error:
            raise Failure("bad_capture", "The capture is damaged. Try again.") from error

    async def tap(self, point: Point, count: int = 1, hold: float = 0) -> None:
        if pasteboard.copies_at(self._root, point):
            await self._will_copy()
        once = [_DOWN, _pause(hold or _TAP_SECONDS), _UP]
        await self._touch(_move(point), *once, *[_pause(_GAP_SECONDS), *once] * (count - 1))

    async def swipe(self, start: Point, end: Point, seconds: float) -> None:
        await self._touch(_move(start), _DOWN, _move(end, seconds), _UP)

    async def drag(self, start: Point, end: Point, seconds: float, hold: float = 0) -> None:
        wait = [_pause(hold)] if hold else []
        await self._touch(
            _move(start), _DOWN, *wait, _move(end, seconds), _pause(_REST_SECONDS), _UP
        )

    async def _touch(self, *steps: dict[str, Any]) -> None:
        if self._may_hide_an_alert and (alert := await self._before_acting(self._system_alert())):
            message = f"An alert has opened: {alert.label[:200]!r}. Answer it with ui_alert first."
            raise Failure(Code.COVERED, message, outcome="refused")
        finger = {"type": "pointer", "id": "finger1", "parameters": {"pointerType": "touch"}}
        await self._act("/actions", {"actions": [finger | {"actions": steps}]})

    async def press(self, element: Element, action: str | None = None) -> None:
        # Only for the button of a system alert, which has no frame to touch.
        await self._act("/alert/accept", {"name": element.label})

    async def set_value(self, element: Element, value: str) -> None:
        self.require(Ability.TYPE)
        route = await self._before_acting(self._route_to(element))
        if element.role == "slider":
            value = f"{float(value) / 100:g}"
        elif element.role in FIELDS:
            await self._act(f"{route}/clear", {})
        try:
            if value:
                await self._act(f"{route}/value", {"text": value}, private=True)
        except Failure as failure:
            was_cleared = element.role in FIELDS
            raise failure.with_details(outcome="unknown" if was_cleared else None) from failure

    async def type_text(self, text: str) -> None:
        await self._act("/wda/keys", {"value": [text]}, private=True)

    async def press_button(self, name: str, hold: float | None = None) -> None:
        held = {"duration": hold} if hold else {}
        await self._act("/wda/pressButton", {"name": _BUTTONS[name], **held})

    async def query(self, predicate: str) -> list[Rect]:
        routes = await self._find("predicate string", predicate)
        if len(routes) > MOST_MATCHES:
            message = f"The predicate matches {len(routes)} elements. Narrow it to {MOST_MATCHES}."
            raise Failure("ambiguous", message)
        return [frame for route in routes if (frame := await self._frame(route))]

    async def _route_to(self, element: Element) -> str:
        node: Node = element.handle
        if name := node.raw_identifier or node.label:
            routes = await self._find("accessibility id", name)
        else:
            routes = await self._find("class name", f"XCUIElementType{node.type}")
        if len(routes) == 1:
            return routes[0]
        # A field's caption has the same name as the field.
        for route in routes[:MOST_MATCHES]:
            if (frame := await self._frame(route)) and frame.resembles(node.rect or Rect(), 1):
                return route
        raise Failure(Code.STALE_REF, f"The {element.role} has moved or gone. Try again.")

    async def _find(self, using: str, value: str) -> list[str]:
        found = await self._send(Call("/elements", {"using": using, "value": value}))
        return [f"/element/{each.get('ELEMENT')}" for each in decode(found, list[dict[str, Any]])]

    async def _frame(self, route: str) -> Rect | None:
        try:
            return decode(await self._send(Call(f"{route}/rect")), Rect)
        except Failure as failure:
            if failure.code != Code.STALE_REF:
                raise
            return None

    async def _before_acting(self, reading: Awaitable[T]) -> T:
        try:
            return await reading
        except Failure as failure:
            raise failure.with_details(outcome="refused") from failure

    async def _act(self, route: str, body: dict[str, Any], *, private: bool = False) -> None:
        self._has_acted = True
        await self._send(Call(route, body, acts=True, private=private))


def _shows(element: Element, is_sought: Callable[[Element], bool]) -> bool:
    is_it = is_sought(element) and not element.hidden
    return is_it or any(_shows(child, is_sought) for child in element.children)


def _is_alert(element: Element) -> bool:
    return element.role == "alert"


def _is_app_icon(element: Element) -> bool:
    node: Node = element.handle
    return node.type == "Icon"


_DOWN = {"type": "pointerDown", "button": 0}
_UP = {"type": "pointerUp", "button": 0}


def _move(point: Point, seconds: float = 0) -> dict[str, Any]:
    return {"type": "pointerMove", "duration": round(seconds * 1000), **point._asdict()}


def _pause(seconds: float) -> dict[str, Any]:
    return {"type": "pause", "duration": round(seconds * 1000)}
