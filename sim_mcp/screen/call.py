"""One call's use of the screen: reading it, finding things on it and sending it input.

A reading is current until an input is sent. Every wait here gives way to the lease's observers,
because an app that has stopped at a breakpoint answers neither reads nor input.
"""

import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

import trio

from sim_mcp.base.actions import Action
from sim_mcp.base.errors import Code, Failure, Outcome
from sim_mcp.core.lease.context import LeaseContext
from sim_mcp.screen import provider, typed_text
from sim_mcp.screen.driver import Ability
from sim_mcp.screen.model import listing, matching
from sim_mcp.screen.model.element import Element, Tree
from sim_mcp.screen.model.screen import Screen
from sim_mcp.screen.model.selectors import Selector
from sim_mcp.screen.state import latest_screen, screen_state

T = TypeVar("T")

CALL_SECONDS = 25
"""What a call has for reading and scrolling, besides the waits that it asks for."""
READ_SECONDS = 20.0
GLANCE_SECONDS = 5.0
"""For a reading that the call can do without."""
NOT_READY_SECONDS = 3.0
NOT_READY_READS = 4
POLL_SECONDS = 0.15
INPUT_GRACE = 1.0
"""How long an input has to end by itself once the app has stopped."""

_INSTANT = 0.002
_WORTH_WAITING = (
    Code.NOT_FOUND,
    Code.STALE_REF,
    Code.DISABLED,
    Code.COVERED,
    Code.UNMET,
    Code.SCREEN_NOT_READY,
)
_FATAL = {Code.MISSING_PROGRAM, Code.NOT_BOOTED, Code.CANNOT_START, Code.UNREACHABLE}
# A picture of a locked phone is black, and a start that has failed would only fail again.
_FATAL |= {Code.LOCKED, Code.NOT_AUTHORISED, Code.NOT_TRUSTED, Code.NO_RUNNER, Code.RUNNER_FAILED}


class Interrupted(Exception):
    """An observer ended the wait."""


class ScreenCall:
    """One tool call's driver, deadline and current reading of the screen."""

    def __init__(self, lease: LeaseContext, action: Action, extra_seconds: float = 0) -> None:
        self.lease = lease
        self.action = action
        self.driver = provider.driver_for(lease)
        self.state = screen_state(lease.live)
        self.deadline = trio.current_time() + CALL_SECONDS + extra_seconds
        self.screen: Screen | None = None
        """The current reading, if there is one."""
        self.before: Screen | None = None
        """The last reading from before the command at hand reached the app."""
        self.pid: int | None = None
        """On a simulator, the process that showed the last reading."""
        self.sent = False
        """Whether the command at hand has reached the app. Scrolling to its target is not that."""
        self._latest: Screen | None = None
        self.unreadable = False
        self.is_batch = False
        self.strokes: list[tuple[float, float, float, float]] = []
        """Those with which the command at hand has scrolled, or set a control."""
        self.notes: dict[str, Any] = {}
        """Fields for the reply."""

    @property
    def time_left(self) -> float:
        return self.deadline - trio.current_time()

    def outcome_of(self, failure: Failure) -> Outcome:
        return "done" if failure.outcome == "done" else "unknown" if self.sent else "refused"

    async def read(self, seconds: float | None = None) -> Screen:
        """One reading, which may be blank."""
        began, seconds = time.time(), seconds or min(READ_SECONDS, max(self.time_left, 2))
        state, live = self.state, self.lease.live
        was_disturbed = state.is_disturbed or not latest_screen(live)
        with trio.move_on_after(seconds) as limit:
            tree = await self.unless_halted(self._read_tree)
        if limit.cancelled_caught:
            message = f"The screen could not be read in {seconds:.0f} s. The app may be busy."
            raise Failure(Code.TIMEOUT, f"{message} Try again, or use ui_screenshot.")
        if tree.simulator_pid:
            for feature in self.lease.features:
                await feature.on_screen_read(self.lease, tree.simulator_pid)
        if state.jumped_at > state.read_at:
            state.refs.leave_page()
        screen = self._latest if self._latest and self._latest.root is tree.root else Screen(tree)
        self._latest, self.pid = screen, tree.simulator_pid
        state.motion.observe(screen, began, undisturbed=not (was_disturbed or state.is_disturbed))
        self.screen = state.refs.assign(screen)
        self.action.refs, state.is_disturbed = state.refs.issued, False
        if screen.bounds.area:
            state.saw(screen, began, live)
        state.has_tried_recovery &= screen.is_blank
        return screen

    async def _read_tree(self) -> Tree:
        try:
            tree = await self.driver.read()
            if not await typed_text.empty_others(self.lease, self.driver, tree.root):
                return tree
        except Failure:
            if not self.change_driver():
                raise
        return await self.driver.read()

    def change_driver(self) -> bool:
        """Return whether another driver has taken over after a failure, and may be tried."""
        if has_given_way := self.driver.has_given_way and not self.sent:
            self.driver, self.screen = provider.driver_for(self.lease), None
        return has_given_way

    async def look(self) -> Screen:
        """A reading with something on it. Just after a boot or a launch there is none."""
        while True:
            screen = await self._read_until_ready()
            if screen and not screen.is_blank:
                return screen
            # An app that has a window and lists nothing in it is no fault of the device's.
            if (screen and len(screen.nodes) > 1) or not await self._recover():
                break
        self.screen = None
        raise Failure(
            Code.SCREEN_NOT_READY,
            "The screen has no elements to read. The device or the app may be starting, or the app "
            "may be frozen or have no accessibility. Use ui_wait, or ui_screenshot"
            f"{' with x and y' if self.driver.can(Ability.TOUCH) else ''}.",
        )

    async def _read_until_ready(self) -> Screen | None:
        patience, reads, screen = trio.current_time() + NOT_READY_SECONDS, 0, None
        while reads < NOT_READY_READS or trio.current_time() < patience:
            await trio.sleep(min(reads, 3) * POLL_SECONDS)
            reads += 1
            try:
                screen = await self.read()
            except Failure as failure:
                if failure.code != Code.SCREEN_NOT_READY:
                    raise
            if (screen and not screen.is_blank) or self.time_left <= 0:
                break
        return screen

    async def _recover(self) -> bool:
        # Only once, until the screen has been read again: a second time would not help.
        if self.state.has_tried_recovery or self.time_left <= 0:
            return False
        self.state.has_tried_recovery = True
        may_help = await self.driver.recover()
        self.change_driver()
        return may_help

    async def current(self) -> Screen:
        return self.screen if self.screen and not self.screen.is_blank else await self.look()

    async def glance(self) -> Screen | None:
        """The current reading for a call that can do without, so that a hung tree stops no tap."""
        if not self.screen:
            try:
                await self.read(GLANCE_SECONDS)
            except Failure as failure:
                if failure.code in _FATAL:
                    raise
                self.lease.observers.check()
                self.unreadable = failure.code == Code.TIMEOUT
        return self.screen if self.screen and self.screen.bounds.area else None

    @property
    def last_known(self) -> Screen | None:
        screen = self.screen
        return screen if screen and screen.bounds.area else latest_screen(self.lease.live)

    @property
    def may_take_a_secret(self) -> bool:
        screen = self.screen
        return not screen or screen.is_blank or screen.last("securefield") is not None

    async def candidates(self, screen: Screen, selector: Selector) -> list[Element] | None:
        """What the driver's own query leaves for the rest of the target to choose among."""
        if not selector.predicate:
            return None
        self.driver.require(Ability.PREDICATES)
        frames = await self.driver.query(selector.predicate)
        return [
            e for e in screen.elements if e.frame and any(e.frame.resembles(f, 1) for f in frames)
        ]

    async def matches(self, screen: Screen, selector: Selector) -> list[Element]:
        return matching.matches(screen, selector, await self.candidates(screen, selector))

    async def find(
        self, selector: Selector, wait: float = 0, *, usable: bool = False
    ) -> tuple[Screen, Element]:
        """Find an element. `usable` refuses one that is disabled, or waits until it is not."""

        async def attempt(screen: Screen) -> tuple[Screen, Element]:
            element = matching.resolve(screen, selector, await self.candidates(screen, selector))
            if usable:
                require_usable(screen, element)
            return screen, element

        return await self.until(attempt, wait)

    async def until(self, attempt: Callable[[Screen], Awaitable[T]], wait: float) -> T:
        """Try on fresh readings until `attempt` no longer refuses, or the wait is over."""
        deadline = trio.current_time() + wait
        while True:
            # An earlier step's reading is good enough to succeed on, but not to fail on.
            is_last = not self.screen and trio.current_time() >= deadline
            try:
                return await attempt(await self.current())
            except Failure as failure:
                if is_last or failure.code not in _WORTH_WAITING:
                    raise
            self.screen = None
            if trio.current_time() < deadline:
                await self.pause(min(POLL_SECONDS * 2, deadline - trio.current_time()))

    async def pause(self, seconds: float) -> None:
        await self.unless_halted(partial(trio.sleep, max(seconds, 0)))

    async def send(self, deliver: Callable[[], Awaitable[None]], *, counts: bool = True) -> None:
        """Send an input. Raises `Interrupted` if the app stops while that is still under way."""
        await self.lease.observers.check_input(self.pid)
        self.before, self.screen = self.before if self.sent else self.screen or self.before, None
        sent_earlier, self.sent = self.sent, self.sent or counts
        self.state.is_disturbed = True
        self.state.inputs_sent += 1
        try:
            await _race(deliver, self._halt, INPUT_GRACE)
        except Failure as failure:
            if failure.outcome != "refused":
                raise
            self.sent = sent_earlier
            driver = self.driver
            if (
                failure.code != Code.SCREEN_NOT_READY
                or not await self._recover()
                or self.driver is not driver
            ):
                raise
            # AXe reads the tree before it touches. Nothing went out, so this is no second input.
            await self.send(deliver, counts=counts)
        finally:
            self.state.is_disturbed = True

    async def unless_halted(self, work: Callable[[], Awaitable[T]]) -> T:
        """Run `work`, or raise the observers' blocker if one arises first."""
        while True:
            with suppress(Interrupted):
                return await _race(work, self._halt)
            self.lease.observers.check()

    async def unless_blocked(self, work: Callable[[], Awaitable[T]]) -> T:
        """Run `work`, or raise `Interrupted` once waiting is pointless, as after a crash."""
        return await _race(work, self.lease.observers.wait_until_blocked)

    async def is_blocked(self) -> bool:
        with trio.move_on_after(_INSTANT):
            await self.lease.observers.wait_until_blocked()
            return True
        return False

    def is_halted(self) -> bool:
        try:
            self.lease.observers.check()
        except Failure:
            return True
        return False

    async def _halt(self) -> None:
        await self.lease.observers.wait_until_blocked()
        while not self.is_halted():
            await trio.sleep(POLL_SECONDS)


def require_usable(screen: Screen, element: Element) -> None:
    name = listing.name(element)
    if screen.alert and not (screen.in_alert(element) or screen.is_key(element)):
        message = f"{name} is behind {listing.name(screen.alert)}. Answer that with ui_alert first."
        raise Failure(Code.COVERED, message)
    if not element.enabled:
        message = f"{name} is disabled. Do what the app needs first, or pass wait_timeout."
        raise Failure(Code.DISABLED, message)


async def _race(
    work: Callable[[], Awaitable[T]], rival: Callable[[], Awaitable[None]], grace: float = 0
) -> T:
    async def cut_short() -> None:
        await rival()
        nursery.cancel_scope.relative_deadline = grace

    results: list[T] = []
    failure: Exception = Interrupted()
    async with trio.open_nursery() as nursery:
        nursery.start_soon(cut_short)
        # Caught here, or the nursery would wrap it in a group.
        try:
            results.append(await work())
        except (Failure, Interrupted) as error:
            failure = error
        nursery.cancel_scope.cancel()
    if not results:
        raise failure
    return results[0]
