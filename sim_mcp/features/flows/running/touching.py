"""Taps and swipes. A touch that is meant for an element reaches it, or the step fails."""

import math
from functools import partial

import trio

from sim_mcp.base.errors import Code, Failure
from sim_mcp.features.flows.model import matching, needs, values
from sim_mcp.features.flows.model import steps as s
from sim_mcp.features.flows.running.context import RunContext
from sim_mcp.screen import touch_point
from sim_mcp.screen.call import ScreenCall
from sim_mcp.screen.driver import Ability
from sim_mcp.screen.model import commands as c
from sim_mcp.screen.model import hits, listing, visibility
from sim_mcp.screen.model.diff import compare
from sim_mcp.screen.model.element import Element
from sim_mcp.screen.model.geometry import Point, Rect
from sim_mcp.screen.model.screen import Screen
from sim_mcp.screen.model.selectors import Selector
from sim_mcp.screen.settling import settle, watch

LONG_PRESS_SECONDS = 3
LONGEST_SWIPE_SECONDS = 60
MOST_TAPS = 1000

_MIDDLE = "50%,50%"
# As shares of the screen, along the way that the finger goes.
_SWIPES = {"up": (0.9, 0.1), "down": (0.2, 0.9), "left": (0.9, 0.1), "right": (0.1, 0.9)}


async def tap(run: RunContext, step: s.Tap) -> None:
    if step.repeat > MOST_TAPS:
        raise values.bad_value(str(step.repeat), f"a number of taps up to {MOST_TAPS:,}")
    is_double = needs.is_double_tap(step)
    taps, hold = 1 if is_double else step.repeat, LONG_PRESS_SECONDS * step.is_long
    call = run.screen_call(run.patience_of(step) + taps * (hold + 1 + step.delay / 1000))
    # Later taps go where the first did, whatever has come there.
    as_point = (taps > 1 or step.retry_tap_if_no_change) and call.driver.can(Ability.TOUCH)
    spot = await _aim(run, call, step, as_point=as_point)
    command: c.Input = c.Tap(spot, 1 + is_double, hold)
    if isinstance(spot, Selector) and call.screen and not call.driver.can(Ability.PRESS):
        # A phone's system alert has buttons, but no places for them.
        command = c.AnswerAlert(call.screen.by_ref[spot.ref or ""].label)
    for _ in range(taps - 1):
        next_at = trio.current_time() + step.delay / 1000
        await run.send(call, command, observe=False)
        await call.pause(next_at - trio.current_time())
    if taps:
        await send_and_settle(run, call, command, step.wait_to_settle_timeout_ms)
    before, after = call.before, call.screen
    is_unchanged = before and after and compare(before, after).extent == "nothing"
    if step.retry_tap_if_no_change and is_unchanged:
        await send_and_settle(run, call, command, step.wait_to_settle_timeout_ms)


async def swipe(run: RunContext, step: s.Swipe) -> None:
    seconds = min(step.duration / 1000, LONGEST_SWIPE_SECONDS)
    call = run.screen_call(run.patience_of(step) + seconds)
    await run.answer_prompts(call)
    start = await _aim(run, call, step, as_point=True) if step.element else None
    bounds = (await call.glance() or await call.look()).bounds
    if step.direction:
        is_vertical = step.direction in ("up", "down")
        first, last = _SWIPES[step.direction]
        if not isinstance(start, Point):
            start = _within(bounds, *((0.5, first) if is_vertical else (first, 0.5)))
        edge = _within(bounds, last, last)
        end = Point(start.x, edge.y) if is_vertical else Point(edge.x, start.y)
        backwards = (end.y - start.y if is_vertical else end.x - start.x) * (last - first) <= 0
        if backwards:
            # The element lies beyond where swipes end.
            edge = _within(bounds, round(last), round(last))
            end = Point(start.x, edge.y) if is_vertical else Point(edge.x, start.y)
    else:
        start, end = (_place(bounds, text or _MIDDLE) for text in (step.start, step.end))
    # Flows press at a point for a time by swiping from it to itself.
    command = c.Tap(start, hold=seconds) if start == end else c.Swipe(start, end, seconds)
    await send_and_settle(run, call, command, step.wait_to_settle_timeout_ms)


async def send_and_settle(
    run: RunContext, call: ScreenCall, command: c.Input, longest_ms: int | None
) -> None:
    await run.send(call, command, observe=longest_ms is None)
    if longest_ms:
        with trio.move_on_after(longest_ms / 1000):
            await watch(call, partial(settle, call, glides=not isinstance(command, c.Tap)))
        run.interacted()


async def _aim(
    run: RunContext, call: ScreenCall, step: s.Tap | s.Swipe, *, as_point: bool
) -> c.Spot:
    """Wait until the step's element can be touched, and return how to name it in a command."""
    if not (selector := step.element):
        await run.answer_prompts(call)
        bounds = (await call.glance() or await call.look()).bounds
        return _place(bounds, step.point or _MIDDLE)

    async def attempt(screen: Screen) -> c.Spot:
        node = await run.first(screen, selector)
        element = node if step.point else matching.control_for(screen, node)
        name = listing.name(element)
        if screen.alert and not (screen.in_alert(element) or screen.is_key(element)):
            message = (
                f"{name} is behind {listing.name(screen.alert)}. Tap one of its buttons first."
            )
            raise Failure(Code.COVERED, message)
        if not element.enabled and selector.enabled is not False:
            message = f"{name} is disabled. To tap it all the same, add `enabled: false`."
            raise Failure(Code.DISABLED, message)
        if screen.alert and screen.in_alert(element) and not element.frame:
            return Selector(ref=element.ref)
        is_plain = element.ref and element.enabled and not step.point
        if is_plain and call.driver.can(Ability.PRESS) and not as_point:
            return Selector(ref=element.ref)
        if is_plain and (element.is_control or not screen.inside(element)):
            return await touch_point.point_on(call, screen, element)
        return await _point_in(call, screen, element, step.point)

    return await run.until(call, attempt, run.patience_of(step))


async def _point_in(call: ScreenCall, screen: Screen, node: Element, place: str | None) -> Point:
    """A point of a container or of an unlisted node. Whatever lies within it may take the touch."""
    call.driver.require(Ability.TOUCH)
    for may_scroll in (bool(node.ref), False):
        frame = matching.frame_of(screen, node)
        free = visibility.free_area(screen, node) if node.frame else frame
        point = _place(frame, place) if place else (free or frame).centre
        cover = await _cover_at(call, screen, node, point)
        if free and free.holds(point) and not cover:
            return point
        if not may_scroll:
            break
        await touch_point.expose(
            call, screen, node, lambda frame: [_place(frame, place or _MIDDLE)]
        )
        screen = await call.current()
        node = screen.by_ref[node.ref]
    raise touch_point.out_of_reach(screen, node, cover)


async def _cover_at(
    call: ScreenCall, screen: Screen, node: Element, point: Point
) -> Element | None:
    if not (call.driver.can(Ability.HIT_TEST) and screen.bounds.holds(point) and node.frame):
        return None
    hit = await call.unless_halted(partial(call.driver.hit_test, point))
    found = hit and hits.counterpart(screen, hit)
    if found and node.holds(found):
        return None
    leaves = (each for each in screen.inside(node) if not screen.inside(each))
    aims = ((leaf, aim) for leaf in leaves if (aim := visibility.aim(screen, leaf)))
    if (not hit or (found and found.holds(node))) and (near := list(aims)):
        # A gap between its children answers as an unlisted cover does, so ask about a child.
        return await _cover_at(call, screen, *min(near, key=lambda each: math.dist(each[1], point)))
    return hits.obstruction(screen, node, hit) if hit else Element("group")


def _place(area: Rect, text: str) -> Point:
    x, y, is_relative = values.point(text)
    if is_relative:
        return _within(area, x / 100, y / 100)
    if min(x, y) < 0:
        raise values.bad_value(text, "a point on the screen")
    return Point(area.x + x, area.y + y)


def _within(area: Rect, across: float, down: float) -> Point:
    """The point at these shares of an area, but never on its far edge, which is outside."""
    x, y = min(area.width * across, area.width - 1), min(area.height * down, area.height - 1)
    return Point(area.x + max(x, 0), area.y + max(y, 0))
