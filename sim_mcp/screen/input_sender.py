"""Carrying out one input: finding its target, sending it, and recording how to repeat it."""

from functools import partial
from typing import assert_never

from msgspec.structs import replace

from sim_mcp.base.errors import Code, Failure
from sim_mcp.screen import (
    clipboard,
    held_touch,
    scrolling,
    tabs,
    text,
    touch_point,
    typed_text,
    values,
)
from sim_mcp.screen.call import ScreenCall, require_usable
from sim_mcp.screen.driver import Ability, ScreenDriver
from sim_mcp.screen.model import commands as c
from sim_mcp.screen.model import listing, matching, visibility
from sim_mcp.screen.model.alerts import button_for
from sim_mcp.screen.model.element import Element
from sim_mcp.screen.model.export import as_step, secret_step
from sim_mcp.screen.model.geometry import Point
from sim_mcp.screen.model.keys import COPY, CUT, PASTE
from sim_mcp.screen.model.roles import FIELDS, PRESSABLE
from sim_mcp.screen.model.screen import Screen
from sim_mcp.screen.model.selectors import Selector, invalid

_SWIPE_SECONDS = 0.3
_DRAG_SECONDS = 0.6
_HOLD_SECONDS = 1
_PINCH_SECONDS = 0.5
_PINCH_SCALE = 2


class InputSender:
    """The sender of one input. Afterwards `step` repeats it, and `element` was its aim."""

    def __init__(self, call: ScreenCall, *, wait: float, observe: bool) -> None:
        self._call = call
        self._wait = wait
        self._observe = observe
        self.element: Element | None = None
        self.scrolled_to: Element | None = None
        self.step: str | None = None
        self.point: Point | None = None
        self.to: Point | None = None
        self.typing: c.Type | None = None
        """The text entry to check afterwards, with a lasting target."""

    @property
    def _driver(self) -> ScreenDriver:
        return self._call.driver

    @property
    def _shown(self) -> Screen | None:
        return self._call.screen or self._call.before or self._call.state.latest

    async def do(self, command: c.Input) -> None:
        match command:
            case c.Tap():
                await self._tap(command)
            case c.Type():
                await self._type(command)
            case c.SetValue():
                await self._set_value(command)
            case c.Gesture("shake"):
                self._driver.require(Ability.SHAKE)
                await self._look_if_observing()
                self.step = as_step(command)
                await self._call.send(self._driver.shake)
            case c.Gesture("pinch-in" | "pinch-out"):
                await self._pinch(command)
            case c.Swipe() | c.Gesture():
                await self._swipe(command)
            case c.Scroll():
                await self._scroll(command)
            case c.Touch():
                await self._touch(command)
            case c.Keys():
                await self._keys(command)
            case c.Button(name, hold):
                self._driver.require(Ability.BUTTONS)
                if name not in (buttons := self._driver.buttons):
                    advice = f"It has: {', '.join(buttons)}."
                    raise self._driver.unsupported(f"the {name} button", advice)
                await self._look_if_observing()
                self.step = as_step(command)
                await self._call.send(partial(self._driver.press_button, name, hold))
            case c.AnswerAlert():
                await self._answer(command)
            case _:
                assert_never(command)

    async def _tap(self, tap: c.Tap) -> c.Spot:
        """Tap, and return how a step names what was tapped."""
        call, driver = self._call, self._driver
        point, presses = None, driver.can(Ability.PRESS) and tap.count == 1 and not tap.hold
        if tap.action:
            driver.require(Ability.PRESS)
        if tap.count > 1:
            driver.require(Ability.DOUBLE_TAP)
        if isinstance(tap.spot, Selector) and (presses or tap.action):
            screen, element = await self._find(tap.spot)
            if element.hidden and not visibility.is_off_screen(screen, element):
                raise Failure(
                    Code.COVERED, f"{listing.name(element)} is hidden. Make it show first."
                )
            spot: c.Spot = matching.lasting_selector(screen, element)
            deliver = partial(driver.press, element, tap.action)
        elif tap.action:
            raise invalid("`action` needs an element, not x and y.")
        elif isinstance(tap.spot, Selector) and not driver.can(Ability.TOUCH):
            raise driver.unsupported("long presses", "Use a plain ui_tap.")
        else:
            point, spot = await self._locate(tap.spot)
            deliver = partial(self._driver.tap, point, tap.count, tap.hold)
        self.step = as_step(replace(tap, spot=spot))
        frame = self.element and self.element.frame
        self.point = point or (frame.centre if frame else None)
        if self.element and self.element.role in FIELDS:
            call.state.field = self.element.ref
        if self.element and self.element.role == "key" and call.may_take_a_secret:
            typed_text.note(call.lease, driver, self._shown, None)
            self.element, self.point, self.step = None, None, secret_step()
            if not call.is_batch:
                # Its point or its ref would tell which.
                call.action.summary = "a key"
        async with clipboard.noting_a_copy(
            call, copies=bool(self.element and self.element.is_copy_command)
        ):
            await (held_touch.send_gesture(call, deliver, point) if point else call.send(deliver))
        return spot

    async def _type(self, command: c.Type) -> None:
        call, driver = self._call, self._driver
        if command.method:
            text.check_method(driver, command)
        if not driver.can(Ability.TYPE):
            await self._type_by_value(command)
            return
        lasting = None
        if command.field:
            if isinstance(command.field, Selector):
                _require_field((await self._find(command.field))[1])
            lasting = await self._tap(c.Tap(command.field))
            await text.await_focus(call, self.element)
        elif screen := await self._look_if_observing():
            focused = (e for e in screen.elements if e.focused and e.role in FIELDS)
            self.element = next(focused, None) or screen.by_ref.get(call.state.field)
        self._will_type(replace(command, field=lasting))
        await text.enter(call, command, self.element)

    async def _type_by_value(self, command: c.Type) -> None:
        screen = await self._call.current()
        focused = (e.ref for e in screen.elements if e.focused and e.role in FIELDS)
        ref = next(focused, self._call.state.field)
        selector = command.field or (Selector(ref=ref) if ref in screen.by_ref else None)
        if not isinstance(selector, Selector):
            raise self._driver.lacks(Ability.TYPE)
        screen, field = await self._find(selector)
        _require_field(field)
        if field.role == "securefield" and field.value and not command.clear:
            raise self._driver.unsupported("adding to a password", "Pass `clear` and all of it.")
        self._will_type(replace(command, field=matching.lasting_selector(screen, field)))
        whole = command.text if command.clear else field.value + command.text
        await self._call.send(partial(self._driver.set_value, field, whole))

    def _will_type(self, command: c.Type) -> None:
        call = self._call
        typed_text.note(
            call.lease, call.driver, self._shown, self.element, command.text, clear=command.clear
        )
        # Text that is not plainly bound for an open field is recorded only once seen in one.
        role = self.element.role if self.element and command.field else None
        # Return or Tab may move on to the password.
        stays = len(command.text.splitlines()) == 1 and "\t" not in command.text
        is_open = role in FIELDS - {"securefield"} and stays
        self.typing, self.step = command, secret_step(command)
        if is_open or not command.text:
            self.step = as_step(command)

    async def _set_value(self, command: c.SetValue) -> None:
        call, driver, value = self._call, self._driver, command.value
        screen, element = await self._find(command.selector)
        selector = matching.lasting_selector(screen, element)
        if command.attribute:
            if element.role != "securefield":
                self.step = as_step(replace(command, selector=selector))
            driver.require(Ability.ATTRIBUTES)
            await call.send(partial(driver.write_attribute, element, command.attribute, value))
        elif element.role not in FIELDS:
            await values.set_control(call, screen, element, value, self._tap_element)
            self.step = as_step(replace(command, selector=selector))
        elif element.role in driver.settable:
            self._will_type(c.Type(value, selector, clear=True))
            await call.send(partial(driver.set_value, element, value))
        else:
            await self._type(c.Type(value, Selector(ref=element.ref), clear=True))

    async def _tap_element(self, element: Element) -> None:
        await self._tap(c.Tap(Selector(ref=element.ref)))

    async def _swipe(self, command: c.Swipe | c.Gesture) -> None:
        self._driver.require(Ability.TOUCH)
        if isinstance(command, c.Swipe):
            start, end = command.start, command.end
            await self._check_points(start, end)
        else:
            screen = await self._check_points() or await self._call.look()
            start, end = command.path(screen.bounds)
        self.step, self.point, self.to = as_step(command), start, end
        seconds = command.seconds or _SWIPE_SECONDS
        await held_touch.send_gesture(
            self._call, partial(self._driver.swipe, start, end, seconds), end
        )

    async def _pinch(self, command: c.Gesture) -> None:
        """Pinch about the middle of the screen, to twice or to half the size."""
        self._driver.require(Ability.PINCH)
        bounds = (await self._check_points() or await self._call.look()).bounds
        wide = min(bounds.width, bounds.height) / 3
        is_in = command.preset == "pinch-in"
        radius, scale = (wide, 1 / _PINCH_SCALE) if is_in else (wide / _PINCH_SCALE, _PINCH_SCALE)
        self.step, seconds = as_step(command), command.seconds or _PINCH_SECONDS
        await self._call.send(partial(self._driver.pinch, bounds.centre, radius, scale, seconds))

    async def _scroll(self, command: c.Scroll) -> None:
        screen = await self._call.current()

        def lasting(selector: Selector | None) -> Selector | None:
            element = screen.by_ref.get(selector.ref or "") if selector else None
            return matching.lasting_selector(screen, element) if element else selector

        until, within = lasting(command.until), lasting(command.within)
        self.step = as_step(replace(command, until=until, within=within))
        if found := await scrolling.scroll(self._call, command):
            await touch_point.bring_into_view(self._call, found)
            self.scrolled_to = found
        self._call.notes.pop("scrolled", None)
        self._call.before = screen

    async def _touch(self, touch: c.Touch) -> None:
        call, driver = self._call, self._driver
        if touch.phase == "hold":
            await self._tap(c.Tap(c.required(touch.spot), hold=touch.hold or _HOLD_SECONDS))
            return
        driver.require(Ability.TOUCH if touch.to else Ability.FINGER)
        if not (spot := touch.spot or call.state.finger):
            raise invalid("No finger is down. Pass x and y to lift one all the same.")
        start, lasting = await self._locate(spot, as_point=True)
        self.point = start
        if not touch.to:
            self.step = as_step(replace(touch, spot=lasting))
            await held_touch.move(call, start, down=touch.phase == "down")
            return
        end, lasting_end = await self._drop_point(touch.to)
        if start == end:
            raise invalid('A drag must end somewhere else. To stay, use action "hold".')
        self.step, self.to = as_step(replace(touch, spot=lasting, to=lasting_end)), end
        seconds = touch.seconds or _DRAG_SECONDS
        drag = partial(self._driver.drag, start, end, seconds, touch.hold or 0)
        await held_touch.send_gesture(call, drag, end)

    async def _drop_point(self, spot: c.Spot) -> tuple[Point, c.Spot]:
        # It is not scrolled to, as that would take the start of the drag away.
        if isinstance(spot, Point):
            await self._check_points(spot)
            return spot, spot
        screen, element = await self._call.find(spot)
        if not (point := visibility.aim(screen, element)):
            message = f"{listing.name(element)} does not show. A drag needs both ends on screen."
            raise Failure("offscreen", message)
        return point, matching.lasting_selector(screen, element)

    async def _keys(self, command: c.Keys) -> None:
        self._driver.require(Ability.KEYS)
        await self._look_if_observing()
        spells = any(chord.types_a_character for chord in command.chords)
        if spells or PASTE in command.chords:
            typed_text.note(self._call.lease, self._driver, self._shown, None)
        self.step = secret_step() if spells and self._call.may_take_a_secret else as_step(command)
        deliver = partial(self._driver.press_keys, command.chords, command.hold, command.gap)
        copies = COPY in command.chords or CUT in command.chords
        async with clipboard.noting_a_copy(self._call, copies=copies):
            await self._call.send(deliver)

    async def _answer(self, command: c.AnswerAlert) -> None:
        async def choose(screen: Screen) -> Element:
            return button_for(screen, command)

        button = await self._call.until(choose, self._wait)
        if button.frame:
            await self._tap_element(button)
        else:
            self.element = button
            await self._call.send(partial(self._driver.press, button))
        if button.label:
            self.step = as_step(c.AnswerAlert(button.label))

    async def _find(self, selector: Selector) -> tuple[Screen, Element]:
        screen, self.element = await self._call.find(selector, self._wait, usable=True)
        return screen, self.element

    async def _locate(self, spot: c.Spot, *, as_point: bool = False) -> tuple[Point, c.Spot]:
        """The point to touch, and how to name it in a step. `as_point` keeps a point a point."""
        call = self._call
        self._driver.require(Ability.TOUCH)
        if isinstance(spot, Point):
            await self._check_points(spot)
            if call.screen and (element := visibility.element_at(call.screen, spot)):
                self.element = element
                if not as_point and element.role in PRESSABLE | FIELDS and element.enabled:
                    return spot, matching.lasting_selector(call.screen, element)
            return spot, spot
        if spot.role and spot.index is not None:
            screen = await call.current()
            if tabs.is_unlisted(screen, spot):
                return await tabs.point_on(call, screen, spot), spot

        async def attempt(screen: Screen) -> tuple[Point, c.Spot]:
            self.element = matching.resolve(screen, spot, await call.candidates(screen, spot))
            require_usable(screen, self.element)
            lasting = matching.lasting_selector(screen, self.element)
            return await touch_point.point_on(call, screen, self.element), lasting

        return await call.until(attempt, self._wait)

    async def _check_points(self, *points: Point) -> Screen | None:
        """Refuse points outside the screen, and return the reading that gave its size."""
        call = self._call
        if self._observe or not call.last_known:
            await call.glance()
        screen = call.last_known
        for x, y in points:
            if screen and not (x <= screen.bounds.right and y <= screen.bounds.bottom):
                size = f"{screen.bounds.width:g} x {screen.bounds.height:g}"
                message = f"({x:g}, {y:g}) is outside the screen, which is {size} points."
                raise Failure("offscreen", f"{message} Use points, not the pixels of a file.")
        return screen

    async def _look_if_observing(self) -> Screen | None:
        return await self._call.glance() if self._observe else self._call.screen


def _require_field(element: Element) -> None:
    # Tapping a button in order to type into it would press it.
    if element.is_control and element.role not in FIELDS | {"cell"}:
        raise invalid(f"{listing.name(element)} takes no text. Name a field, or use ui_tap.")
    if element.role in ("text", "heading", "image"):
        # A tap on a caption leaves the focus where it was, and a password would go there.
        advice = "Name the field by its ref, or tap this and then type with no field named."
        raise invalid(f"{listing.name(element)} is not a field. {advice}")
